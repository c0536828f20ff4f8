"""The pages that work without being signed in."""

import time
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods

from accounts.forms import ResetForm, SignInForm
from accounts.sign_in_links import redeem_sign_in_link

LINK_OPENED_AT = "link_opened_at"


class SignInView(LoginView):
    form_class = SignInForm

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.retry_after:
            response.status_code = 429
            response["Retry-After"] = str(form.retry_after)
        return response


@login_not_required
@never_cache
@require_GET
def open_sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = redeem_sign_in_link(secret)
    if user is None:
        return render(request, "registration/link_invalid.html", status=410)
    login(request, user)
    request.session[LINK_OPENED_AT] = time.time()
    if "reset" in request.GET:
        return redirect("password_change")
    if not user.has_usable_password():
        advice = _('To come back without a link, <a href="{}">set a password</a>.')
        messages.info(request, format_html(advice, reverse("password_change")))
    return redirect(settings.LOGIN_REDIRECT_URL)


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def reset_password(request: HttpRequest) -> HttpResponse:
    if not settings.EMAIL_URL:
        return render(request, "registration/reset_unavailable.html")
    form = ResetForm(request.POST or None)
    if form.is_valid():
        form.send_links()
        return render(request, "registration/reset_sent.html")
    return render(request, "registration/reset.html", {"form": form})
