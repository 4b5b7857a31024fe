"""Passwords in commands, printed lists, typed values and URLs, and the harmless text that looks like them."""

import json
import random
import shlex
import string
import subprocess

import pytest

from dashboard.batch import MASK, scrub

# Each is split at its spaces, and then written in every notation.
COMMANDS = [
    "sqlcmd -S db -U sa -P <> -d sales",
    "/opt/mssql-tools/bin/sqlcmd -S db -t 30 -P<> -b",
    "SQLCMD.EXE /S db /P <>",
    "bcp sales.dbo.t in t.csv -c -t, -r \\n -P <> -S db",
    "mysql -h mysql -P 3306 -u root -p<> sales",
    "mysqldump --single-transaction -uroot -p<>",
    "mariadb -p <> -e status",
    "mongosh --host db -p <> --quiet",
    "mongoimport --password <> --file a.json",
    "redis-cli -h cache -p 6380 -a <> ping",
    "sqlplus -S scott/<>@orcl @load/all.sql",
    "sqlldr userid=scott/<> control=load/a.ctl",
    "docker login registry.io -p <> -u me",
    "az login --service-principal -u 0000-11 -p <> --tenant t",
    "sshpass -p <> ssh -p 22 me@host",
    "sshpass -p<> scp -P 2222 a host:",
    "curl -s -u me:<> https://a/b",
    "curl --user :<> https://a/b",
    "smbclient //a/b -U me%<>",
    "net use Z: \\\\a\\share <> /user:me",
    "net use Z: \\\\a\\share /u:AZURE\\a <> /persistent:yes",
    "net user bob <> /add",
    "cmdkey /add:host /user:me /pass:<>",
    "PsExec64.exe \\\\host -s -p <> cmd",
    "schtasks /Create /RU me /RP <> /TN nightly",
    "sqlpackage /a:Import /tp:<> /tu:sa",
    "mount -t cifs //a/b /mnt -o vers=3.0,username=a,password=<>,dir_mode=0777",
    "mount.cifs //a/b /mnt -o user=a,pass=<>",
    "openssl pkcs12 -in a.pfx -passin pass:<>",
    "keytool -list -storepass <>",
    "7z x -p<> a.7z",
    "az keyvault secret set --name db --value <>",
    "load.exe -S db -U sa -d sales -P <>",
    "load.exe /user:me /p:<>",
    "python load.py -u me -p <> --fast",
    "python load.py --db-password <> --fast",
    "python load.py --password=<> --fast",
    "python load.py --pass <>",
]
NOTATIONS = {
    "shell": " ".join,
    "in a shell's quotes": lambda words: f"/bin/bash -c '{' '.join(words)}' && mkdir -p 'out'",
    "continued": " \\\n  ".join,
    "python": lambda words: str(subprocess.CalledProcessError(1, words)),
    "tuple": lambda words: repr(tuple(words)),
    "json": lambda words: json.dumps(words, separators=(",", ":")),
    "indented": lambda words: json.dumps({"args": words}, indent=2),
    "json in json": lambda words: json.dumps({"message": json.dumps(words)}),
    "a line in json": lambda words: json.dumps({"commandLine": " ".join(words), "id": "a"}, separators=(",", ":")),
    "java": lambda words: f"Command [{', '.join(words)}] failed",
}
TEXTS = [
    'bcp t in a.csv -t"|" -P <> -S db',
    'sqlcmd -Q "select 1; select 2" -i "C:\\in\\" -P "<>"',
    '"C:\\Program Files\\Tools\\sqlcmd.exe" -P <>',
    'cmd /c "sqlcmd -S db -P \\"<>\\" -b"',
    "mysql failed: Command '['mysql', '-p<>']' returned non-zero exit status 1.",
    "+ mysql -p'<>' sales; echo done",
    "$p = ConvertTo-SecureString '<>' -AsPlainText -Force",
    "ConvertTo-SecureString -AsPlainText -Force -String <>",
    '"<>" | ConvertTo-SecureString -AsPlainText',
    "echo <> | docker login -u me --password-stdin",
    'cmd /c "cmdkey /add:a /pass:`"<>`""',
    "ConvertTo-SecureString <> -AsPlainText",
    "redis-cli -h cache AUTH <>",
    "curl -H 'Authorization: <>' -H 'Cookie: session=<>' https://x-access-token:<>@github.com/a",
    "spark-submit --conf fs.azure.account.key.lake.dfs.core.windows.net=<> job.py",
    '{"servicePrincipalKey": "<>"}',
    "setx DB_PASSWORD <> /M",
    "Driver={ODBC Driver 18};Uid=sa;Pwd=<>;Encrypt=yes",
    "jdbc:oracle:thin:scott/<>@db:1521/orcl",
    "me:<>@tcp(db:3306)/sales",
    "CREATE LOGIN etl WITH PASSWORD = '<>'; CREATE USER etl IDENTIFIED BY '<>';",
    '<add key="DbPassword" value="<>" /> <Password><></Password>',
    "- name: DB_PASSWORD\n  value: <>\n- name: MODE\n  value: fast",
    "EnvironmentSetting(name='API_TOKEN', value='<>')",
    "environ['DB_PASSWORD'] = '<>'",
    "[('user', 'me'), ('password', '<>')]",
    "{'password': b'<>', 'port': 1}",
    '{"password"=>"<>"}',
    "{\\u0022password\\u0022:\\u0022<>\\u0022}",
    "fatal: unable to access 'https://<>@github.com/a/b.git/'",
    "https://f.azurewebsites.net/api/run?code=<>&name=a",
    "url: /v1/geocode?q=a&key=<> (Caused by Timeout)",
    "https://a/b?access_token=<>&page=2",
    "https://hooks.slack.com/services/<>",
    "https://a.webhook.office.com/webhookb2/<>",
    "https://discord.com/api/webhooks/123/<>",
    "next=https%3A%2F%2Fa%2Fb%3Fcode%3D<>%26page%3D2",
    "next=postgres%3A%2F%2Fme%3A<>%40db",
    "next=%253Fsv%253D1%2526sig%253D<>%2526se%253D2",
]
OBJECTS = [
    {"type": "SecureString", "value": "<>"},
    {"value": "<>", "type": "SecureString"},
    {"connectionString": {"type": "SecureString", "value": "<>"}, "port": 1433},
    {"adminPassword": {"value": "<>"}},
    {"type": "securestring", "defaultValue": "<>"},
    [{"name": "MODE", "value": "fast"}, {"name": "DB_PASSWORD", "value": "<>"}, {"name": "N", "value": "2"}],
    [{"value": "fast", "name": "MODE"}, {"value": "<>", "slot": False, "name": "AccountKey"}],
    {"Key": "client-secret", "Value": "<>"},
    {"name": "a", "secureValue": "<>"},
    {"user": "me", "pass": "<>"},
    {"password": ["<>"]},
]
HARMLESS = """\
mkdir -p out && cp -pr in out && ssh -p 22 host && scp -P 2222 a host:
docker run --name mysql -p 3306:3306 -u root -p 80:80 mysql
docker run --name mongo -p 127.0.0.1:27017:27017 mongo
mysql -h db -P 3306 -u root -p -e status
mysqldump sales | xargs -P 4 gzip; mkdir -p done
mongodump --out dump && mkdir -p dump/old
psql -h db -p 5432 -U me --no-password sales
redis-cli -p 6379 ping
psql -U me -P pager=off -c status | grep -P ready
./mysql_backup -p 4; nextflow run a --outdir mysql -profile docker
ConvertTo-SecureString failed with an error
bowtie2 -U reads.fq -p 8 -x index
grep -P '\\d+' a.txt
find /var/lib/mysql -print -perm 644
find mysql -type f -print0
sudo -u app mkdir -p out
python -u run.py -p project
sshpass -f file ssh -p 22 host
ssh login -p 2222
ffmpeg -pass 2 -i a.mp4 --use-token=true
sqlcmd -S db -U sa -P "$DB_PASSWORD" -p -i a.sql
sqlcmd: error: Login failed for user 'sa'.
sqlplus /nolog @load/all.sql > logs/out.txt
net use Z: \\\\a\\share /user:me /p:yes > log.txt
net use Z: \\\\a\\share failed with error 53
msbuild /p:Configuration=Release
curl -u me https://a:8443/b
ConvertTo-SecureString : Cannot bind argument to parameter 'String'.
Give --password, or sign in first.
Command '['mkdir', '-p', 'out']' returned non-zero exit status 1.
Command '['mysql', '-u', 'root', '-p', '--batch']' failed
Command '['mysql', '-p']' failed
Columns ['user', 'password', 'email'] are missing
{"name": "THREADS", "value": "8"}, {"name": "TOKEN_LIMIT", "value": 5}, {"type": "String", "value": "a"}
{"password": {"type": "AzureKeyVaultSecret", "secretName": "db"}}
{"code": "BlobNotFound", "key": "in/a.csv"} exit code=137 ErrorCode=2200
https://a/b?code=404&key=in/part-0001.csv&error=x https://a/b?code=AuthorizationFailure
abfss://raw2024@lake.dfs.core.windows.net/a https://contoso@dev.azure.com/a ssh://git@host/a
docker://ubuntu:22.04@sha256:0a1b file://C:/Users/me@corp/a https://host:8443/users/me@corp
PASS: test_load, pass=3 fail=0 bypass=cache
task-0123456789abcdef0123456789abcdef nf-0123456789abcdef0123456789abcdef""".splitlines()


def filled(template, secret):
    return template.replace("<>", secret)


def assert_masked(template, secret="hunter2Xy9"):
    assert scrub(filled(template, secret)) == filled(template, MASK)
    assert scrub(filled(template, MASK)) == filled(template, MASK)


@pytest.mark.parametrize("notation", NOTATIONS)
def test_a_commands_password_is_masked_however_the_command_is_printed(notation):
    for command in COMMANDS:
        assert_masked(NOTATIONS[notation](command.split()))


@pytest.mark.parametrize("template", TEXTS)
def test_a_secret_is_masked_in_scripts_settings_and_urls(template):
    assert_masked(template)


@pytest.mark.parametrize("document", OBJECTS, ids=str)
def test_a_typed_value_is_masked_at_any_depth_of_escaping(document):
    once, indented = json.dumps(document), json.dumps(document, indent=2)
    for text in (repr(document), once, indented, json.dumps(indented), json.dumps(json.dumps(once))):
        assert_masked(text)
        assert scrub(text.replace("<>", "two {words}, 1")) == filled(text, MASK)


@pytest.mark.parametrize(
    "template",
    ['{"password":<>,"port":1}', '{"name": "PIN_SECRET", "value": <>}', "['--password', <>]", "sshpass -p <> ssh a"],
)
def test_a_number_can_be_a_secret(template):
    assert_masked(template, "4821")


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("Uid=sa;Pwd=<>;Encrypt=yes", "{a;b=c}"),
        ("Uid=sa;Password=<>;Encrypt=yes", "two words"),
        ("Uid=sa;PWD=<>", "/slash"),
        ("postgres://me:<>@db/name", "ab/cd+ef"),
        ("net use Z: \\\\a\\b /u:me <>", "/k3y+A=="),
        ("sqlplus scott/<>@orcl", "p@ss"),
        ("url: /services/<>", "T01ABCDEFG/B01ABCDEFG/abcDEF123"),
        ("https://api.telegram.org/bot<>", "1234567:AAbb-cc/sendMessage"),
        ("PrimaryKey: <>", "aB3" * 14 + "x="),
        *(
            ("It sent <>.", token)
            for token in (
                "ghp_" + "a1" * 18,
                "github_pat_" + "a1_" * 20,
                "glpat-" + "a1" * 10,
                "xoxb-" + "12-ab" * 6,
                "dapi" + "0f" * 16,
                "hf_" + "aB" * 17,
                "sk-proj-" + "a1" * 20,
                "AIza" + "a" * 35,
                "a" * 44 + "AzFu" + "b" * 6 + "==",
                "a" * 52 + "JQQJ99" + "b" * 26,
            )
        ),
    ],
)
def test_an_awkward_or_a_well_known_secret_is_masked_whole(template, secret):
    assert_masked(template, secret)


@pytest.mark.parametrize("text", HARMLESS)
def test_a_harmless_look_alike_stays_readable(text):
    assert scrub(text) == text


def test_no_part_of_a_random_password_is_left_in_a_quoted_command():
    chance = random.Random(1)
    marks = string.punctuation.replace("'", "").replace('"', "").replace("\\", "") + " "
    # In these, the password shares its argument with other values.
    commands = [each for each in COMMANDS if not each.startswith(("mount", "sqlplus", "sqlldr", "openssl"))]
    for _ in range(1000):
        secret = "Zq" + "Zq".join(chance.choices(marks, k=3)) + "Zq"
        words = [filled(word, secret) for word in chance.choice(commands).split()]
        text = chance.choice([shlex.join, repr, json.dumps, NOTATIONS["json in json"]])(words)
        assert "Zq" not in scrub(text), text


def test_any_mixture_loses_its_secrets_and_is_masked_once_and_for_all():
    chance = random.Random(2)
    secret = [*TEXTS, *map(json.dumps, OBJECTS), *COMMANDS]
    for _ in range(500):
        lines = [*chance.choices(secret, k=3), *chance.choices(HARMLESS, k=2)]
        chance.shuffle(lines)
        text = filled(chance.choice(["\n", " && ", "; "]).join(lines), "hunter2Xy9")
        assert "hunter2Xy9" not in scrub(text), text
        # A log can stop anywhere.
        for masked in (scrub(text), scrub(text[: chance.randrange(len(text))])):
            assert scrub(masked) == masked


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    "unit",
    ["mysql ", "mysql -p'", ' "', "\\", "'-p", "net use /u:", "value:'", "name=pwd ", ", a", "%3A%2F%2F", "-u a "],
)
def test_repetitive_commands_and_fields_do_not_stall_it(unit):
    text = " ".join([*COMMANDS, *TEXTS]) + "\n" + unit * (30_000 // len(unit))
    assert scrub(text + "\n\n password=hunter2").endswith(MASK)
