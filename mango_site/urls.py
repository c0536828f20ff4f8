from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("accounts.urls")),
    path("", include("agent.urls")),
    path("admin/", admin.site.urls),
]
