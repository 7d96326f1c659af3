use base64::engine::general_purpose::URL_SAFE;

use super::*;
use crate::{SearchedText, Secret};

fn secrets(path: &str, text: &str) -> BTreeSet<String> {
    secrets_in_file(path, text.as_bytes())
}

#[test]
fn a_password_is_found_however_it_is_named_or_wrapped() {
    for (path, text) in [
        (".env", "DATABASE_URL=postgres://app:tulip-field@db/app"),
        (".env", "REDIS=redis://:tulip%2Dfield@cache:6379"),
        (".env", "DSN=app:tulip-field@tcp(db:3306)/app"),
        (".env", "JDBC='jdbc:postgresql://db/app?user=app&password=tulip-field&ssl=true'"),
        (".env", "SQL=\"Server=db;User Id=sa;Pwd=tulip-field;Encrypt=true\""),
        (".env", "\u{feff}export DB_PASS=\"tulip-field\" # the usual\r\nPORT=1\r\n"),
        (".env", "db_pass = tulip-field # the usual"),
        (".env", "PG='host=db password=tulip-field dbname=app'"),
        (".env", "# PGPASSWORD=tulip-field"),
        (".env", "API_KEY=`tulip-field`"),
        (".env", "EMPTY=\"\"\nSMTP_PASSWORD_2='tulip-field'"),
        (".env", r#"CONFIG="{\"password\":\"tulip-field\",\"port\":1}""#),
        ("a.json", r#"{"db":{"user":"app","dbPassword":"tulip-field"}}"#),
        ("config.json", r#"{"auths": {"registry": {"auth": "YXBwOnR1bGlwLWZpZWxk"}}}"#),
        ("a.yml", "db:\n  password: tulip-field\n"),
        ("a.yml", "secret: >-\n  tulip-field\n"),
        ("a.yml", "- name: DB_PASSWORD\n  value: tulip-field\n"),
        ("a.toml", "[db]\npassword = '''tulip-field'''"),
        ("settings.xml", "<server><password>tulip-field</password></server>"),
        ("wp-config.php", "define('DB_PASSWORD', 'tulip-field');"),
        (".npmrc", "//registry.npmjs.org/:_authToken=tulip-field"),
        (".netrc", "machine api.test login app password tulip-field\n"),
        (".pgpass", "db:5432:app:app:tulip-field"),
        ("secrets/db_password.txt", "tulip-field\n"),
    ] {
        assert!(secrets(path, text).contains("tulip-field"), "{text}: {:?}", secrets(path, text));
    }
}

#[test]
fn a_passphrase_is_one_secret() {
    assert_eq!(
        Vec::from_iter(secrets(".env", "PASSWORD=correct horse battery")),
        ["correct horse battery"]
    );
}

#[test]
fn a_generated_value_is_found_under_any_name() {
    let token = "h7Qw2LmZx9Rt4VbN8cKd5PsY";
    for text in [
        format!("STRIPE={token}"),
        format!("SENTRY=https://{token}@sentry.test/1"),
        format!("NOTIFY=https://chat.test/hooks/{token}"),
        format!("Authorization: Bearer {token}"),
        token.into(),
    ] {
        assert!(secrets("deploy", &text).contains(token), "{text}");
    }
    let line = token.repeat(2);
    let key = format!("-----BEGIN PRIVATE {0}-----\n{line}\n-----END PRIVATE {0}-----", "KEY");
    assert!(
        secrets("id", &key).contains(&line)
            && secrets("a.json", &key.replace('\n', "\\n")).contains(&line)
    );
    let wide: Vec<u8> =
        format!("\u{feff}A={token}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(secrets_in_file(".env", &wide).contains(token));
}

#[test]
fn ordinary_values_are_not_secrets() {
    let text = "# The password is set by the team
# Token: generate one in the dashboard
# The admin password follows
LOGO=https://cdn.example.com/a1b2c3d4e5f6g7
SCOPES=[\"token\", \"offline_access\"]
APP_NAME=night-market-storefront
PORT=3000
NODE_ENV=development
SITE_URL=https://shop.example.com:8443/@team/docs
AUTH_URL=https://login.example.com/oauth2/authorize
AUTH_PROVIDER=google-oauth2
SORT_KEY=created_at
TOKEN_TTL=86400000
PRIVATE_KEY_PATH=./keys/server.pem
NEXT_PUBLIC_API_KEY=h7Qw2LmZx9Rt4VbN
GIT_SHA=3f786850e387550fdab836ed7e6dc881de23001b
FEATURE=enableNewCheckoutFlow2024
LLM=claude-sonnet-4-5-20250929
DATABASE_URL=postgres://storefront:storefront@db/app
POSTGRES_PASSWORD=night-market-storefront
DB_PASSWORD=password
SMTP_PASS=${DB_PASSWORD}
API_TOKEN=<your token>
JWT_SECRET=
ADMIN=ada@example.com
";
    assert_eq!(secrets(".env", text), BTreeSet::new());
}

#[test]
fn a_secret_is_found_in_each_encoding_and_not_inside_a_word() {
    let value = "p@ss/w\"rd 9?~~";
    let secret = Secret::new(value);
    let line_of = |text: &str| {
        secret.find_in(&SearchedText::new(&format!("first\n{text}"))).map(|(line, _)| line)
    };
    for text in ["p%40ss%2Fw%22rd%209%3F~~", "p%40ss%2Fw%22rd+9%3F~~", r#""p@ss/w\"rd 9?~~""#] {
        assert_eq!(line_of(text), Some(2), "{text}");
    }
    for before in ["", "a", "ab"] {
        let login = format!("{before}{value}@db");
        let base64 = STANDARD.encode(&login);
        assert_eq!(line_of(&format!("{}\n  {}", &base64[..9], &base64[9..])), Some(2));
        assert_eq!(line_of(&URL_SAFE.encode(&login)), Some(2));
    }
    let short = Secret::new("sunset");
    assert!(short.find_in(&SearchedText::new("app%3Asunset%40db")).is_some());
    assert!(short.find_in(&SearchedText::new("two sunsets")).is_none());
}
