import pytest

STYLESHEET = "/static/admin/css/base.css"


@pytest.mark.django_db
def test_pages_may_load_only_from_this_site(client):
    policy = client.get("/", follow=True)["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy


def test_the_admin_allows_no_inline_script(admin_client):
    directives = admin_client.get("/admin/")["Content-Security-Policy"].split("; ")
    assert "script-src 'self' 'unsafe-eval'" in directives


@pytest.mark.filterwarnings("error:StreamingHttpResponse")
async def test_static_files_need_no_sign_in_and_no_collecting(async_client):
    first = await async_client.get(STYLESHEET)
    assert first.status_code == 200
    assert len(first.content) == int(first["Content-Length"]) > 0

    again = await async_client.get(STYLESHEET, headers={"If-None-Match": first["ETag"]})
    assert again.status_code == 304
