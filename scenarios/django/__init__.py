"""Django's admin under Gunicorn, on PostgreSQL."""

import os
import re
import sys
from functools import partial
from pathlib import Path

from overdub.tools.bench.servers import free_port
from scenarios.common.browser import Browser
from scenarios.common.postgres import postgres
from scenarios.framework import HOST, Lab, Session, Stage, check, fetch, scenario, together

_SETTINGS = """
    SECRET_KEY = "not a secret"
    ALLOWED_HOSTS = ["*"]
    ROOT_URLCONF = "urls"
    STATIC_URL = "/static/"
    PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    APPS = "admin auth contenttypes sessions messages".split()
    INSTALLED_APPS = [f"django.contrib.{name}" for name in APPS]
    MIDDLEWARE = [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ]
    PROCESSORS = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    TEMPLATES = [dict(
        BACKEND="django.template.backends.django.DjangoTemplates",
        APP_DIRS=True,
        OPTIONS={"context_processors": PROCESSORS},
    )]
    DATABASES = {"default": dict(
        ENGINE="django.db.backends.postgresql", NAME="postgres", USER="shop", HOST="%s", PORT=%d,
        CONN_MAX_AGE=None,
    )}
"""
_URLS = """
    from django.contrib import admin
    from django.urls import path
    urlpatterns = [path("admin/", admin.site.urls)]
"""
_SET_UP = """
import django
django.setup()
from django.contrib.auth.models import User
from django.core.management import call_command
call_command("migrate", verbosity=0)
for number in range(3):
    User.objects.create_superuser(f"clerk{number}", password="open sesame")
"""
_LOG = """
    LOGGING = dict(
        version=1,
        formatters={"timed": {"format": "%(asctime)s %(message)s"}},
        handlers={"all": {"class": "logging.StreamHandler", "formatter": "timed"}},
        root={"handlers": ["all"], "level": "DEBUG"},
    )
"""
_VOLATILE = (
    r"(csrftoken|sessionid|messages)=[^;]*|csrfmiddlewaretoken\" value=\"\w+|group/\d+|"
    r"value=\"\d+\"|Content-Length: \d+"
)
_CLERKS = 3


@scenario("django-admin")
def admin(lab: Lab) -> None:
    minor, old, new = (fetch.pypi(f"django=={one}") for one in ("5.1.15", "5.2.19", "5.2.20"))
    database = free_port()
    settings = _SETTINGS % (HOST, database)
    path = lab.write("project/settings.py", settings)
    lab.write("project/urls.py", _URLS)
    take = lab.record(_session(path.parent, old, database))

    take.replay("5.2.19 to 5.2.20", {old: new}, differs=False)
    logged = {"GUNICORN_CMD_ARGS": "--access-logfile=- --threads=2"}
    verbose = lab.write("verbose.py", settings + _LOG)
    take.replay("Logs, and 2 threads for 4", {path: verbose}, env=logged, differs=False)
    short = lab.write("short.py", f"{settings}    SESSION_COOKIE_AGE = 1209500\n")
    take.replay("Sessions end 100 s sooner", {old: new, path: short}, differs=True)
    take.replay("5.2 to 5.1", {old: minor}, differs=True)


def _session(project: Path, django: Path, database: int) -> Session:
    server = fetch.pypi("gunicorn==23.0.0", "psycopg2-binary==2.9.10")
    env = {
        "PYTHONPATH": f"{project}:{django}:{server}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "DJANGO_SETTINGS_MODULE": "settings",
        "GUNICORN_CMD_ARGS": "--threads=4",
    }
    python = [os.path.realpath(sys.executable), "-S"]

    def perform(stage: Stage) -> bytes:
        options = [f"--bind={HOST}:{stage.port}", f"--worker-tmp-dir={stage.folder}"]
        command = [*python, "-m", "gunicorn", *options, "django.core.wsgi:get_wsgi_application()"]
        with postgres(stage, database):
            fetch.call(["env", *map("=".join, env.items()), *python, "-c", _SET_UP])
            with stage.serve(command, env):
                return together(partial(_clerk, stage), range(_CLERKS))

    return perform


def _clerk(stage: Stage, number: int) -> bytes:
    """Logs in, adds a group, finds it, renames it, and logs out."""
    browser = Browser(stage, _VOLATILE)

    def submit(path: str, page: bytes, status: int = 302, **form: str) -> None:
        token = re.search(rb'csrfmiddlewaretoken" value="(\w+)', page)
        check(token, f"the form for {path} has no token")
        assert token
        browser.post(path, {"csrfmiddlewaretoken": token[1].decode(), **form}, status)

    def fill(path: str, status: int = 302, **form: str) -> None:
        submit(path, browser.ask(path), status, **form)

    browser.ask("/admin/", 302)
    fill("/admin/login/", 200, username=f"clerk{number}", password="wrong")
    fill("/admin/login/?next=/admin/", username=f"clerk{number}", password="open sesame")
    fill("/admin/auth/group/add/", name=f"team{number}")
    found = re.findall(rb"group/(\d+)/change", browser.ask("/admin/"))
    fill(f"/admin/auth/group/{int(found[0])}/change/", name=f"crew{number}")
    browser.ask("/admin/password_change/")
    submit("/admin/logout/", browser.ask("/admin/"), 200)
    return browser.leave()
