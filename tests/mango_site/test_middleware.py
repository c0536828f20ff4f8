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


@pytest.mark.parametrize("url", ["/api/v1/sources/a%00b/schema", "/api/v1/sources?cursor=%00"])
def test_a_nul_in_a_url_is_refused_before_it_reaches_the_database(admin_client, url):
    response = admin_client.get(url)
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_request")
