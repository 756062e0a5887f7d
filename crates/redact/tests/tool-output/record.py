"""Records what real tools print, with each secret replaced by a slot, into recorded.txt.

The tools run with an empty home and environment, and talk only to a server that this script starts
on loopback. Every tool named below must be on PATH, and Docker must be running.
"""

import base64
import http.server
import os
import re
import subprocess
import tempfile
import threading
from pathlib import Path

SECRET = "Sentinel0Value1For2Recording"
VARIABLES = (
    "POSTGRES_PASSWORD=$S NODE_ENV=production JWT_SECRET=$S PORT=3000 STRIPE_KEY=$S "
    "DATABASE_URL=postgres://app:$S@db.example/app SMTP_PASS=$S DD_API_KEY=$S VAULT_TOKEN=$S"
)
SECRET_OBJECT = (
    "kubectl create secret generic app --dry-run=client --from-literal=DB=$S"
)
CREATE = "kubectl create deployment app --image=app --dry-run=client -o yaml"
SET_ENV = f"{CREATE} | kubectl set env --local -f - DB_PASSWORD=$S PORT=80 API_TOKEN=$S"
AWS = "aws configure set aws_access_key_id app; aws configure set aws_secret_access_key $S"
TERRAFORM = (
    """printf 'output "db_password" {\\n value = "%s"\\n sensitive = true\\n}\\n' $S > main.tf;"""
    "terraform apply -auto-approve > log"
)
NODE_JWK = "crypto.generateKeyPairSync({}).privateKey.export({{format:'jwk'}})"

COMMANDS = {
    "env": f"env -i {VARIABLES} env",
    "env, coloured by grep": f"env -i {VARIABLES} env | grep --color=always -i 'pass\\|token'",
    "bash export -p": f"env -i {VARIABLES} bash --norc -c 'unset PWD; export -p'",
    "bash -x": "bash -xc 'export API_TOKEN=$0; : mysql -u app -p$0 db; : sshpass -p $0 ssh h' $S",
    "ps": "sh -c 'sleep 1; :' app --db-password $S --api-key=$S & ps -ww -o args -p $!; wait",
    "docker inspect": "tar cT /dev/null | docker import - fumehood-record > id;"
    f"docker create --name fumehood-record $(printf -- '-e %s ' {VARIABLES})"
    " fumehood-record app --token $S > id;"
    "docker inspect fumehood-record | jq '.[0] | {Args, Config}';"
    "docker rm fumehood-record > id; docker rmi fumehood-record > id",
    "docker-compose config": "printf 'services:\\n db:\\n  image: db\\n  environment:\\n' > c.yml;"
    f"printf '   - %s\\n' {VARIABLES} >> c.yml; docker-compose -f c.yml config",
    "kubectl, a Secret in YAML": f"{SECRET_OBJECT} --from-literal=password=$S -o yaml",
    "kubectl, a Secret in JSON": f"{SECRET_OBJECT} --from-literal=url=$S -o json",
    "kubectl, a Secret with its last configuration": f"{SECRET_OBJECT} --save-config -o yaml",
    "kubectl, a pull secret": "kubectl create secret docker-registry pull --dry-run=client -o yaml"
    " --docker-server=registry.example --docker-username=app --docker-password=$S",
    "kubectl, variables in YAML": f"{SET_ENV} -o yaml",
    "kubectl, variables in JSON": f"{SET_ENV} -o json",
    "kubectl config view": "kubectl config set-credentials a --token=$S > log;"
    "kubectl config set-credentials b --username=b --password=$S > log; kubectl config view --raw",
    "curl -v": 'curl -sv -u app:$S -H "X-Api-Key: $S" -b "theme=dark; sid=$S" "$URL/?token=$S"',
    "curl's cookie jar": "curl -so log -c jar $URL; grep -v '^# ' jar",
    "wget -d": 'wget -d -O log --header "Authorization: Bearer $S" $URL 2>&1 | sed -n /^---/,/^---.*end/p',
    "git config --list": "git config --global sendemail.smtpPass $S;"
    'git config --global http.extraHeader "AUTHORIZATION: basic $(printf app:$S | base64)";'
    "git config --list",
    "git remote -v": "git init -q; git remote add a https://$S:x-oauth-basic@git.example/r;"
    "git remote add b https://oauth2:$S@git.example/r; git remote -v",
    "git's credential store": "printf 'url=https://git.example\\nusername=a\\npassword=%s\\n' $S"
    " | git credential-store store; cat .git-credentials",
    "git diff, coloured": "echo DB_PASSWORD=$S > a; echo DB_PASSWORD=$S > b; echo 'api_key: '$S >> b;"
    "echo >> a; git diff --color=always --no-index a b",
    ".npmrc": "npm config set //registry.example/:_authToken $S;"
    "npm config set //other.example/:_auth $(printf app:$S | base64); cat .npmrc",
    "pip config list": "pip config -q set global.index-url https://app:$S@index.example/simple;"
    "pip config list",
    "AWS credentials file": f"{AWS}; aws configure set aws_session_token $S; cat .aws/credentials",
    "aws s3 presign": f"{AWS}; aws configure set s3.signature_version s3v4;"
    "aws s3 presign s3://bucket/a --region eu-west-1 --endpoint-url $URL",
    "terraform output -json": f"{TERRAFORM}; terraform output -json",
    "Terraform state": f"{TERRAFORM}; cat terraform.tfstate",
    "rclone config show": "rclone config create s3 s3 secret_access_key $S > log 2>&1;"
    "rclone config create az azureblob account a key $S > log 2>&1; rclone config show",
    "Python, os.environ": f"env -i {VARIABLES} $(python3 -c 'import sys; print(sys.executable)')"
    " -c 'import os; print(os.environ)'",
    "Python, a failed subprocess": "python3 -c 'import subprocess as s, sys;"
    's.run(["false", "--password", sys.argv[1]], check=True)\' $S 2>&1 | tail -1',
    "Python, http.client's debug log": "python3 -c 'import http.client as h, sys;"
    "c = h.HTTPConnection(sys.argv[1][7:]); c.set_debuglevel(1);"
    'c.request("POST", "/", "grant_type=x&client_secret=" + sys.argv[2],'
    '{"Authorization": "Bearer " + sys.argv[2]})\' $URL $S',
    "Python, a property list": "python3 -c 'import plistlib as p, sys;"
    'print(p.dumps({"APIKey": sys.argv[1], "Name": "app"}).decode())\' $S | sed 2d',
    "Node, console.log": "FORCE_COLOR=1 node -e \"console.log({user: 'app', password: '$S',"
    " headers: new Map([['x-auth-token', '$S']]), clientSecret: '$S'})\"",
    "Node, an RSA JWK": 'node -p "JSON.stringify('
    + NODE_JWK.format("'rsa',{modulusLength:2048}")
    + ')"',
    "Node, an Ed25519 JWK": 'node -p "' + NODE_JWK.format("'ed25519'") + '"',
    "java -XshowSettings": "java -Djavax.net.ssl.keyStorePassword=$S -Dspring.datasource.password=$S"
    " -XshowSettings:properties -version 2>&1 | grep 'spring\\|ssl\\|encoding'",
    "Perl, Data::Dumper": "perl -MData::Dumper -e 'print Dumper {passwd => $ARGV[0]}' $S",
    "jq -C": "jq -Cn --arg s $S '{access_token: $s, expires_in: 3600, refresh_token: $s}'",
    "JSON inside a JSON log": "jq -cn --arg s $S '{msg: ({password: $s} | tojson)}'",
    "ssh-keygen": "ssh-keygen -qt ed25519 -N '' -C app -f key; cat key",
    "openssl genpkey": "openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256",
    "puttygen": "puttygen -qt rsa -b 1024 -C app --new-passphrase /dev/null -o key; cat key",
    "puttygen, for ssh.com": "puttygen -qt rsa -b 1024 -C app --new-passphrase /dev/null"
    " -O private-sshcom -o key; cat key",
    "age-keygen": "age-keygen 2> log",
}

BASE64_LINE = r"(?m)^[A-Za-z0-9+/]{20,}=*$"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Set-Cookie", f"session={SECRET}; Path=/; HttpOnly")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_POST = do_GET


def with_slots(text: str) -> str:
    """Replaces the sentinel, and the keys that tools made, so that no file holds a credential."""

    def encoded(plain: str) -> str:
        return base64.b64encode(plain.encode()).decode()

    def key_lines(key: re.Match[str]) -> str:
        return re.sub(BASE64_LINE, lambda line: f"«base64 {len(line[0])}»", key[0])

    text = re.sub(r"(?<=dockerconfigjson: )\S{40,}", "«pull-secret»", text)
    text = text.replace(encoded(f"app:{SECRET}"), "«login»").replace(
        encoded(SECRET), "«encoded»"
    )
    text = text.replace(SECRET, "«secret»")
    text = re.sub(r"(?<=Signature=)[0-9a-f]{64}", "«hex 64»", text)
    text = re.sub(r"(?<=AGE-SECRET-KEY-1)\w+", "«base32 58»", text)
    text = re.sub(r"(?s)(BEGIN [A-Z2 ]*PRIVATE|Private-Lines).*", key_lines, text)
    member = r"""(\b(?:d|p|q|dp|dq|qi)"?: ?["'])([\w-]{40,})"""
    text = re.sub(member, lambda it: f"{it[1]}«url64 {len(it[2])}»", text)
    return text.replace("\x1b", "␛").replace("\r", "␍")


def record(command: str, url: str) -> str:
    with tempfile.TemporaryDirectory() as home:
        kubeconfig = Path(home, "kubeconfig")
        kubeconfig.write_text(
            f"clusters: [{{name: c, cluster: {{server: '{url}'}}}}]\n"
            "contexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n"
        )
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "S": SECRET,
            "URL": url,
            "KUBECONFIG": str(kubeconfig),
            "GIT_CONFIG_NOSYSTEM": "1",
            # These would otherwise look for updates or for a metadata service.
            "CHECKPOINT_DISABLE": "1",
            "NPM_CONFIG_UPDATE_NOTIFIER": "false",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        shell = ["bash", "-c", f"exec 2>&1; {command}"]
        done = subprocess.run(
            shell, cwd=home, env=environment, capture_output=True, check=False
        )
        return with_slots(done.stdout.decode().replace(home, "/home/app"))


def main() -> None:
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sections = []
    for name, command in COMMANDS.items():
        text = record(command, f"http://127.0.0.1:{server.server_port}")
        if "«" not in text:
            raise SystemExit(f"{name} printed no secret:\n{text}")
        sections.append(f"=== {name}\n{text.rstrip()}\n")
    Path(__file__).with_name("recorded.txt").write_text("".join(sections))


if __name__ == "__main__":
    main()
