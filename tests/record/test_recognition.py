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
""".strip().split("\n")


@pytest.mark.parametrize("case", [*COMMANDS, *NAMED, "curl x \\\n  -u me:«word»\nsort -u a:b"])
def test_secrets_are_masked_and_the_rest_is_kept(case):
    masked = Masker({}).text(re.sub("[«»]", "", case))
    assert re.sub("‹.*?›", "■", masked) == re.sub("«.*?»", "■", case)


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
