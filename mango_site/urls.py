from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("accounts.urls")),
    path("api/v1/", include("agent.urls")),
    path("admin/", admin.site.urls),
]
