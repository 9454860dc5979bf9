"""Tomcat's own examples, behind a login that it checks in PostgreSQL through a pool."""

import shutil
import tarfile
from base64 import b64encode
from functools import partial
from pathlib import Path

from overdub.tools.bench.servers import free_port
from scenarios.common.browser import Browser
from scenarios.common.postgres import postgres
from scenarios.framework import HOST, Lab, Session, Stage, fetch, scenario, together

_SERVER = """
    <Server port="-1">
      <GlobalNamingResources>
        <Resource name="users" type="javax.sql.DataSource" driverClassName="org.postgresql.Driver"
                  url="jdbc:postgresql://{host}:{database}/postgres" username="shop" password=""/>
      </GlobalNamingResources>
      <Service name="Catalina">
        <Connector address="{host}" port="{port}" bindOnInit="false"/>
        <Engine name="Catalina" defaultHost="localhost">
          <Realm className="org.apache.catalina.realm.DataSourceRealm" dataSourceName="users"
                 userTable="users" userNameCol="name" userCredCol="password"
                 userRoleTable="roles" roleNameCol="role"/>
          <Host name="localhost" autoDeploy="false" workDir="{site}/work">
            <Context path="" docBase="{application}" {context}/>
            {valve}
          </Host>
        </Engine>
      </Service>
    </Server>
"""
_ACCESS_LOG = '<Valve className="org.apache.catalina.valves.AccessLogValve" pattern="combined"/>'
_SERVLET = """
      <servlet><servlet-name>{0}</servlet-name><servlet-class>{0}Example</servlet-class></servlet>
      <servlet-mapping><servlet-name>{0}</servlet-name><url-pattern>/{0}</url-pattern>
      </servlet-mapping>"""
_SERVLETS = ("HelloWorld", "Session", "RequestParam", "RequestInfo")
_APPLICATION = f"""
    <web-app version="6.0" metadata-complete="true">
      <absolute-ordering/>
      {"".join(map(_SERVLET.format, _SERVLETS))}
      <security-constraint>
        <web-resource-collection><url-pattern>/*</url-pattern></web-resource-collection>
        <auth-constraint><role-name>clerk</role-name></auth-constraint>
      </security-constraint>
      <login-config><auth-method>BASIC</auth-method></login-config>
      <security-role><role-name>clerk</role-name></security-role>
    </web-app>
"""
_USERS = """
create table users as select 'clerk' || n as name, 'sesame' password from generate_series(0, 3) n;
create table roles as select name, 'clerk' as role from users;
"""
_VOLATILE = r"[0-9A-F]{32}|\w+ \w+ \d\d [\d:]+ \w+ \d{4}"


@scenario("tomcat-realm")
def realm(lab: Lab) -> None:
    old, new = (_release(version) for version in ("10.1.40", "10.1.41"))
    driver = fetch.maven("org.postgresql:postgresql:42.7.4")
    application, database = lab.write("application/WEB-INF/web.xml", _APPLICATION), free_port()
    shutil.copytree(old / "webapps/examples/WEB-INF/classes", application.parent / "classes")

    def server(name: str, valve: str = "", context: str = "") -> Path:
        places = {"host": HOST, "port": lab.port, "database": database, "site": lab.site}
        parts = {"application": application.parent.parent, "valve": valve, "context": context}
        return lab.write(name, _SERVER.format(**places, **parts).lstrip())

    path, upgrade = server("server.xml"), {old / "lib": new / "lib"}
    take = lab.record(_session(old, driver, path, database))
    logged = server("logged.xml", _ACCESS_LOG)
    take.replay("10.1.40 to 10.1.41, and an access log", upgrade | {path: logged}, differs=False)
    exposed = server("exposed.xml", context='useHttpOnly="false"')
    take.replay("10.1.41, and scripts can read the cookie", upgrade | {path: exposed}, differs=True)


def _release(version: str) -> Path:
    def unpack(folder: Path) -> None:
        with tarfile.open(fetch.maven(f"org.apache.tomcat:tomcat:{version}:tar.gz")) as archive:
            archive.extractall(folder, filter="data")

    return fetch.cached(f"tomcat-{version}", unpack) / f"apache-tomcat-{version}"


def _session(home: Path, driver: Path, server: Path, database: int) -> Session:
    def perform(stage: Stage) -> bytes:
        for name in ("catalina.properties", "web.xml"):
            stage.write(f"conf/{name}", (home / "conf" / name).read_bytes())
        jars = f"{home}/bin/bootstrap.jar:{home}/bin/tomcat-juli.jar:{driver}"
        places = {
            "catalina.home": home,
            "catalina.base": stage.folder,
            "java.io.tmpdir": stage.folder,
        }
        command = ["java", "-cp", jars, *(f"-D{name}={path}" for name, path in places.items())]
        command += ["org.apache.catalina.startup.Bootstrap", "-config", str(server), "start"]
        with postgres(stage, database, _USERS), stage.serve(command):
            return together(partial(_clerk, stage), range(4))

    return perform


def _clerk(stage: Stage, number: int) -> bytes:
    browser = Browser(stage, _VOLATILE)
    login = {"Authorization": "Basic " + b64encode(b"clerk%d:sesame" % number).decode()}
    for servlet in _SERVLETS:
        browser.ask(f"/{servlet}", headers=login)
    browser.ask(f"/Session?dataname=basket&datavalue={number}")
    browser.ask(f"/RequestParam?firstname=clerk&lastname={number}")
    return browser.leave()
