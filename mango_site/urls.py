from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("agent.pages")),
    path("", include("accounts.urls")),
    path("api/v1/", include("agent.urls")),
    path("admin/", admin.site.urls),
]

handler400 = "agent.api.errors.bad_request"
handler404 = "agent.api.errors.not_found"
handler500 = "agent.api.errors.server_error"
