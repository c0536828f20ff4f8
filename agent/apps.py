from django.apps import AppConfig


class AgentConfig(AppConfig):
    name = "agent"
    verbose_name = "Data and questions"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from agent import checks, receivers  # noqa: F401
