"""In each case, the secrets are what stands between « and »."""

import re

import pytest

from runglass.model.status import Level
from runglass.record.masking import Masker
from tests.support.factories import add_run, everything_stored, messages

COMMANDS = r"""
+ curl -sS -u me:«word» http://host/
curl 'http://host/?a=1&b=2' -H 'Accept: a; b' --user 'me:«two words»' -U proxy:«other»
curl -sume:«word»; date -u +%H:%M
curl -u me:"«two words»" x | docker run -u 1000:2000 image
curl -u 'me:«it'\''s»' x
{"command":"curl -u me:«word»","n":1}
{"command":"curl -u \"me:«two words»\" x"}
Command '['/usr/bin/curl', '-u', 'me:«two words»', 'x']' returned non-zero exit status 7.
["mysqldump","-h","db","-p«two words»","shop"]
["mysql", "-p", "shop"]
mysql -p shop; mysql -p«word» shop
sshpass -p «word» ssh -p 22 host
docker login -u me -p «word» host && mkdir -p kept
['sshpass', '-p', '«word»', 'ssh', '-p', '22', 'host']
curl -b 'id=«1; b=2»' -b jar.txt x
redis-cli -a «word» ping
http -a me:«word» host
openssl enc -pass pass:«word» -in file
['tool', '--password', '«word»', '--token', '--all']
curl -u "me:$PASSWORD" x
docker run --name mongo -p 27017:27017 image
""".strip().split("\n")

NAMED = r"""
[('Authorization', 'Basic «YTpi»'), (b'x-api-key', b'«abcd1234»'), ('Accept', 'x')]
{"allowed":["authorization","content-type"],"fields":["password","address1"]}
[{"name":"X-Api-Key","value":"«word»"},{"Name": "DB_PASSWORD", "Value": "«other»"}]
{"http.request.header.authorization":["Basic «YTpi»"],"cookie":["«a=1; b=2»"]}
{"password":["This field is required."],"auth":["oauth2"]}
map[Accept:[x] Authorization:[Basic «YTpi»] X-Api-Key:[«abcd1234»]]
send: b'GET / HTTP/1.1\r\nCookie: «a=1; b=2»\r\nX-Api-Key: «abc123»\r\nAccept: x\r\n\r\n'
{"env":"A=1\napi_key=«word»"}
curl -H 'Authorization:Basic «YTpi12»' -H 'Cookie: «a=1; b=2»' http://host/
curl -H X-Api-Key:«abc123» http://auth:8080/ ERROR:auth:user42 left
get(url, auth=("me", "«word»"))
/login?next=%2Fa%3Faccess_token%3D«a%2Bb»%26x%3D1
https://«0123456789abcdef0123»@host/a;jsessionid=«0123ABCD»?b=1 ssh://git@host/
<password><![CDATA[«a<b»]]></password>
user=me&pass=«word»&b=1
user tests: pass=12 fail=0
PWD=/srv/shop Pwd=«word»
token: 2026-01-01 is the last day
{"session_id": "«9f2c4e7a1b3d5f60a8c2»", "sessionId": "«1b4e28ba-2fa1-41d2-883f-0016d3cca427»"}
{"session_id": 48213, "session": "morning-keynote-2026", "session_id": "2026-01-04-nightly"}
X-Session-Id: «Zk3x9QpL2mVb8RtY» PHPSESSID=«k2j4h5g6f7d8s9a0q1w2e3r4t5»
/maps?key=«9f2c4e7a1b3d5f60a8c2»&q=1 /a?b=1&key=«Zk3x9QpL2mVb8RtY»
/a?b=1\u0026key=«Zk3x9QpL2mVb8RtZ»
/a?key=ORD-2026-000123-EU&b=1 /a?key=orders/2026/01/04/part1.json /a?key=someLongCamelCaseName
cache miss key=9f2c4e7a1b3d5f60a8c2 {"key": "9f2c4e7a1b3d5f60a8c2"}
grant_type=authorization_code&code_verifier=«abc»&code_challenge_method=S256
{"codeVerifier": "«abc»", "verifier": "strict"}
user:me password:«word» port:5432
{User:me Password:«!word» Port:5432} token:«Zk3x9QpL2mVb8RtY» auth:user42 secret:prod/db
arn:aws:secretsmanager:eu-west-1:123456789012:secret:ShopDatabase-a1b2c3
{"prompt":"Password: ","href":"/a?token=","m":"use --token","n":["password: ",1]}
{"password": "«,1]»"} password="«,1a»"
[password] => «word»
password := "«word»"; password =«word»; password= «word»
user=me password= port=1
CREATE USER me WITH PASSWORD '«word»'; the password 'rules' apply
{&quot;password&quot;:&quot;«a&amp;b»&quot;} %7B%22password%22%3A%22«a%26b»%22%7D
<input name="csrf_token" type="hidden" value="«word»">
/back?code=«Zk3x9QpL2mVb8RtY»&state=1 /a?code=SUMMER-2026 status_code=200
sent bearer «abcd1234», as the bearer instrument
password: «correct horse battery»
DB_PASSWORD=«correct horse»
password = «it's a long one» # old
login password=«correct horse» user=me
login password=«word» for user me
password: «word,» retrying soon
PGPASSWORD=«word» psql -h db
GET /login?password=«word» took long
tool --password=«word» input
Server=db;Password=«word»;Database=shop
Server=db;Password=«two words»;User Id=me;
Driver=x;Pwd=«{a;b=c}»;Database=shop
AccountName=a;AccountKey=«YWJj+/==»;EndpointSuffix=example
mount -o username=me,password=«word»,uid=1000
Login(user=me, password=«word», port=1)
password=«a&b<c'd;e» port=1
<p>password=«word»</p> 'password=«word»' if password == other
invalid password: must be at least 8 characters
invalid password: «hunter2»
{"password": "is too short", "token": "not found"} {"password": "«must love dogs»"}
Access denied for user 'me' (using password: YES)
cat: /etc/passwd: Is a directory; POST /oauth/token: status401
{"key":"db.password","value":{"stringValue":"«word»"}},{"key":"db.name","value":{"stringValue":"a"}}
{"key": "x-api-key", "value": {"arrayValue": {"values": [{"stringValue": "«word»"}]}}}
"{\"key\":\"password\",\"value\":{\"stringValue\":\"«word»\"}}"
attributes { key: "password" value { string_value: "«word»" } }
{"token": {"value": "«word»"}, "SecretString": "«word»"} <add key="ApiKey" value="«word»"/>
smtp://me@example.com:«word»@host/ http://host:80?to=me@example.com
https://discord.com/api/webhooks/«1234567890/abcdefghij» next
Authorization: Basic «YTpiYWJj»
postgres://me:«a/b+c»@host/db amqp://me:«/a#b?c@d»@host/ redis://:«1a/b»@[::1]/0
http://host:8080/@scope/a http://[::1]:80/me@example.com file://C:/Users/me@work http://a:{port}/b@c
git+ssh://git@host:team/tool.git@v1 mongodb://a:1,b:2/db?user=me@example.com
sent Basic «bWU6d29yZA==», then basic «bWU6d29yZDI» with Basic authentication and Basic settings
open me:«a/b@c:d»@tcp(db:3306)/shop,you:«word»@unix(/run/db.sock)/shop me@tcp(db:1)/shop f(x)/2
{"dsn":"me:«word»@tcp(db)/shop","url":"mysql://me:«a/b»@tcp(db)/shop","n":"me:@tcp(db)/shop"}
machine example.com login me password «word» machine other login you password "«two words»"
{"netrc":"machine a.example\n  password «word»\n  login me\n"}
default login me password «word»
  password «w0rd-1»
password changed
the default login and password are kept; machine learning password reset; login failed password old
CREATE USER 'me'@'%' IDENTIFIED BY '«it''s»'; ALTER USER me IDENTIFIED WITH sha256 BY "«word»"
create user me identified by «word»; grant all on a.* to me identified by '«word»'
ALTER USER me PASSWORD '{{ secrets.DB }}'; CREATE USER me IDENTIFIED BY '%s'
('CREATE USER "me" IDENTIFIED BY \'«a b»\'', 'ALTER ROLE "me" PASSWORD \'«word»\'')
machine a login me password «a'b"c» docker://host:tag/image@sha256:0123
rows are identified by 'id', and IDENTIFIED BY name
alter role me login password '«word»' valid until 'infinity'; the password 'rules' apply
CREATE ROLE me PASSWORD E'«it''s»'; select PASSWORD('«word»')
CREATE LOGIN me WITH PASSWORD=N'«two words»'
{"api_keys": ["«one»", "«two»"], "passwords": [null, "«a \" b»"], "keys": ["id"]}
{"tokens": ["the", "international", "2026-01-04", "«Zk3x9QpL2mVb8RtY»"]}
{"secrets": ["db"], "max_tokens": 5, "sort_keys": ["a1234567"]}
{'refreshTokens': ['«abcd1234»', '«abcd1235»'], 'token': ['«abcd1236»', '«abcd1237»']}
"{\"api_keys\":[\"«one»\",\"«two»\"]}" API_KEYS=["«one»"] {"passwords": ["must not be empty"]}
{"m":"password='«abc»","n":"it's","o":1}
{"m":"bad password='","n":["PASSWORD '«a\"b»",1],"o":"IDENTIFIED BY '«abc»"}
{"m":"curl -u 'me:«abc»","n":"<password><![CDATA[«abc»","o":"it's"}
password='«a"b»' port=1
""".strip().split("\n")


YAML = "db:\n  password: |\n    «one\n    two»\n  port: 1"
YAML_LIST = "api_keys:\n  - «one» # old\n  - '«two»'\nsecrets:\n  - name: shop-2026\nhosts:\n  - a"
NETRC = "machine a\r\n\tlogin me\r\n\tpassword «word»\r\ndefault\nlogin you\npassword «-other»\n"
LINE = "TUFERSBVUCBGT1IgQSBURVNU+/0123456789"
KEYS = [
    f"-----BEGIN {kind}-----{gap}«{inside}{LINE}{gap}{LINE}{gap}QQ==»{gap}-----END {kind}-----\nok"
    for kind, gap, inside in [
        ("PRIVATE KEY", "\n", ""),
        ("OPENSSH PRIVATE KEY", "\n    ", ""),
        ("EC PRIVATE KEY", " ", ""),
        ("PRIVATE KEY", "\\r\\n", ""),
        ("RSA PRIVATE KEY", "\r\n", "Proc-Type: 4,ENCRYPTED\r\n\r\n"),
        ("PGP PRIVATE KEY BLOCK", "\n", ""),
    ]
] + [f"-----BEGIN PRIVATE KEY-----\n«{LINE}»\n(cut short)"]


@pytest.mark.parametrize(
    "case",
    [*COMMANDS, *NAMED, *KEYS, YAML, YAML_LIST, NETRC, "curl x \\\n  -u me:«word»\nsort -u a:b"],
)
def test_secrets_are_masked_and_the_rest_is_kept(case):
    masked = Masker({}).text(re.sub("[«»]", "", case))
    assert re.sub("‹.*?›", "■", masked) == re.sub("(?s)«.*?»", "■", case)


@pytest.mark.parametrize(
    "case",
    [
        'id,password,note\n1,«word»,a\n2,"«a,""b""\nc»","d,e"\n3,,f\n4\n5,«last»',
        '\ufeff"API Key";Größe;Token\r\n«one»;1,5;«two»\r\n',
        "user\tpwd\nme\t«a,b»\n",
        "id,sort_key,next_page_token\n1,a,b\n",
        "Sorry, we could not check your password\nTry again, later\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_column_under_a_secret_name_is_masked(case, encoding):
    data = re.sub("[«»]", "", case).encode(encoding)
    found = [data[each.start : each.end] for each in Masker({}).find_in_body(data)]
    assert [value.decode(encoding) for value in found] == re.findall("(?s)«(.*?)»", case)


async def test_a_command_in_any_log_line_is_masked(store):
    def fill(recording):
        recording.log(Level.INFO, "running curl -u me:zqzq-1234 x")
        recording.log(Level.INFO, "zqzq-1234 was refused")

    run = await add_run(store, fill=fill)
    assert await messages(store, run.id) == [
        "running curl -u me:‹password› x",
        "‹password› was refused",
    ]
    assert b"zqzq" not in everything_stored(store.home)
