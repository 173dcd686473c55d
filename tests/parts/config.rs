//! Loading the config, and the `config` and `key` commands.

use std::path::{Path, PathBuf};

use shellgate::internals::config::{Config, ConfigError, KeyDigest, Sources};

use crate::common::{self, Ran};

const EXAMPLE: &str = r#"listen: 127.0.0.1:8080
data_dir: shellgate-data            # audit files are DATA_DIR/audit/*.jsonl
policy: default                     # default, strict, read-only, or a file
store: embedded                     # or redis://HOST:PORT, rediss://...
upstream:
  url: https://NAME.openai.azure.com   # with or without /openai/v1/; http:// is accepted for loopback or by opt-in
  api_key_env: AZURE_OPENAI_API_KEY    # or `entra:`; with neither, the caller's own credential is passed on
quota:                              # per caller, and each tenant's defaults; absent means unlimited
  requests: 600/minute              # these two count per replica, the rest across all
  concurrent_requests: 100
  live_containers: 5
  container_creates: 20/hour
  container_references: 60/minute   # one for each existing container that a request's tools name
approvals: {wait: 120s}             # absent means off; also per tenant
tenants:                            # with tenants, unknown callers get 401 and ownership is enforced
  research:
    key_sha256: ["aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"]
    policy: strict
    quota: {live_containers: 20}
admin:
  listen: 127.0.0.1:9090
  users:                            # approvers and console users; `Authorization: Bearer KEY`
    oncall: {key_sha256: "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}
"#;

fn load(yaml: &str, flags: Sources) -> Result<Config, ConfigError> {
    let sources = Sources { config: Some("conf/gate.yaml".into()), ..flags };
    Config::load(&sources, &mut |_| Ok(yaml.to_owned()))
}

fn with_upstream() -> Sources {
    Sources { upstream: Some("https://flag.example".into()), ..Sources::default() }
}

fn shellgate(folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> (i32, String) {
    let mut command = common::shellgate();
    Ran::of(command.current_dir(folder).args(arguments).envs(variables.iter().copied())).joined()
}

#[test]
fn the_example_loads_however_it_was_saved() {
    let config = load(EXAMPLE, Sources::default()).unwrap();
    assert_eq!(config.upstream.endpoint().unwrap().authority, "NAME.openai.azure.com");
    assert_eq!(config.tenants["research"].quota.live_containers, Some(20));
    assert_eq!(config.tenants["research"].policy.as_deref(), Some("strict"));
    assert_eq!(config.admin.users["oncall"].key_sha256.to_string(), "b".repeat(64));
    for saved in [
        format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")),
        format!("---\n# caf\u{e9}\n\n{EXAMPLE}\n...\n"),
        EXAMPLE.replace(&"a".repeat(64), &"A".repeat(64)),
    ] {
        assert_eq!(load(&saved, Sources::default()).unwrap(), config);
    }
}

#[test]
fn an_empty_file_is_the_defaults_and_only_serving_needs_an_upstream() {
    for empty in
        ["", "\n", "# nothing yet\n", "---\n", "{}", "\u{feff}", "tenants:\nquota:\nupstream:\n"]
    {
        assert_eq!(Config::parse(empty).unwrap(), Config::default(), "{empty:?}");
    }
    assert!(load("", Sources::default()).unwrap_err().to_string().contains("--upstream"));
    assert!(load("", with_upstream()).is_ok());
    assert!(Config::load_without_upstream(&Sources::default(), &mut |_| unreachable!()).is_ok());
    let only_in_tenants = "tenants: {a: {upstream: {url: 'https://a.example', api_key_env: A}}}";
    assert!(!load(only_in_tenants, Sources::default()).unwrap().upstream.holds_credential());
}

#[test]
fn a_digest_that_looks_like_a_number_keeps_its_digits() {
    let zeros = "0".repeat(61);
    for digest in
        [format!("123{zeros}"), format!("{zeros}017"), format!("{zeros}1e5"), format!("1E9{zeros}")]
    {
        for place in ["key_sha256: #", "key_sha256: [#]", "key_sha256:\n      - #"] {
            let yaml = format!("# \u{e9}\ntenants:\n  a:\n    {}\n", place.replace('#', &digest));
            let config = Config::parse(&yaml).unwrap();
            assert_eq!(config.tenants["a"].key_sha256, [digest.parse().unwrap()]);
        }
    }
}

#[test]
fn paths_in_the_file_start_at_its_folder_and_flags_beat_it() {
    let yaml = "
data_dir: data
policy: team.yaml
listen: 127.0.0.1:0
threads: 3
audit: {signing_key_file: sign.pem}
tls: {cert_file: /etc/a.crt, key_file: a.key}
upstream: {url: 'https://file.example', ca_file: ca.pem}
admin: {listen: '127.0.0.1:0'}
tenants:
  a: {policy: read-only, upstream: {url: 'https://a.example', api_key_file: key}}
  b: {policy: b.yaml}
";
    let config = load(yaml, Sources::default()).unwrap();
    let path = |text| Some(PathBuf::from(text));
    assert_eq!((config.data_dir.to_str(), &*config.policy), (Some("conf/data"), "conf/team.yaml"));
    let tls = config.tls.unwrap();
    assert_eq!((tls.cert_file, tls.key_file), (path("/etc/a.crt"), path("conf/a.key")));
    assert_eq!(config.audit.signing_key_file, path("conf/sign.pem"));
    assert_eq!(config.upstream.ca_file, path("conf/ca.pem"));
    assert_eq!(config.tenants["a"].upstream.as_ref().unwrap().api_key_file, path("conf/key"));
    assert_eq!(config.tenants["a"].policy.as_deref(), Some("read-only"));
    assert_eq!(config.tenants["b"].policy.as_deref(), Some("conf/b.yaml"));

    let flags =
        Sources { policy: Some("mine.yaml".into()), data_dir: path("here"), ..with_upstream() };
    let config = load(yaml, flags).unwrap();
    assert_eq!((config.data_dir.to_str(), &*config.policy), (Some("here"), "mine.yaml"));
    assert_eq!(config.upstream.url.as_deref(), Some("https://flag.example"));
    assert_eq!(config.threads.map(usize::from), Some(3));
}

#[test]
fn a_fault_is_reported_with_file_line_and_cause() {
    let tenant = "tenants:\n  a:\n    key_sha256: @\n";
    let entra = "entra:\n  tenant_id: 11111111-2222-3333-4444-555555555555\n";
    for (yaml, line, cause) in [
        ("policy: strict\nlisen: x", 2, "unknown field `lisen`"),
        ("tenants:\n  a:\n    quota:\n      live: 1", 4, "unknown field `live`"),
        ("policy: a\n\npolicy: b", 3, "duplicate"),
        ("policy: a\n  store: b", 2, "mapping"),
        ("\nlisten: localhost", 2, "IP:PORT"),
        ("\ndata_dir:", 2, "data_dir: is empty"),
        ("\nupstream: https://a.example", 2, "expected a section"),
        ("quota:\n  live_containers: '5'", 2, "a whole number"),
        ("\nthreads: 0", 2, "threads"),
        ("upstream:\n  url:\u{a0}https://a.example", 2, "non-breaking space"),
        ("quota:\n  requests: lots", 2, "quota.requests: `lots` is not a rate"),
        ("\nstore: sqlite", 2, "store: expected `embedded`"),
        ("limits:\n  connections: 0", 2, "more than zero"),
        ("upstream:\n  timeout: 0s", 2, "upstream.timeout"),
        ("upstream:\n  url: a.example", 2, "https://HOST"),
        ("upstream:\n  url: https://a.example:99999", 2, "https://HOST"),
        ("upstream:\n  url: http://a.example", 2, "allow_http"),
        ("upstream:\n  url: http://127.0.0.1.a.example", 2, "allow_http"),
        ("upstream:\n  url: https://me:SECRET@a.example", 2, "password"),
        ("upstream:\n  url: https://a.example/?key=SECRET", 2, "query"),
        ("upstream:\n  url: https://a.example/openai/v1/responses", 2, "no route"),
        ("upstream:\n  api_key_env: KEY", 2, "open relay"),
        ("upstream:\n  api_key_file: key\ntenants: {}", 2, "open relay"),
        ("upstream:\n  entra: {}", 2, "open relay"),
        ("upstream:\n  entra:", 2, "entra: {}"),
        (&format!("{tenant}upstream:\n  api_key_env: A\n  entra: {{}}"), 6, "together with"),
        (&format!("{tenant}upstream:\n  api_key_env: $SECRET"), 5, "not its value"),
        (&format!("{tenant}    upstream:\n      api_key_env: A"), 4, "needs a url"),
        ("tenants:\n  a:\n    key_sha256: SECRET", 3, "64 hex digits"),
        ("tenants:\n  a:\n    key_sha256:\n      - 1e5", 4, "64 hex digits"),
        (&format!("{tenant}  b:\n    key_sha256: [@]"), 5, "tenant `a` has the same key"),
        (
            &format!("{tenant}admin:\n  users:\n    u: {{key_sha256: @}}"),
            6,
            "tenant `a` has the same",
        ),
        (&format!("{tenant}    entra:\n      roles: r"), 5, "top-level `entra`"),
        (&format!("{tenant}{entra}"), 4, "needs `audience`"),
        (&format!("{tenant}{entra}  audience: https://ai.azure.com"), 6, "accept_azure_tokens"),
        (&format!("{tenant}{entra}  jwks_url: http://a.example"), 6, "only for loopback"),
        (&format!("{tenant}entra:\n  tenant_id: common"), 5, "GUID"),
        (
            &format!(
                "{entra}tenants:\n  a: {{entra: {{groups: g}}}}\n  b: {{entra: {{groups: G}}}}"
            ),
            5,
            "also lists",
        ),
        ("\ntls: {cert_file: a}", 2, "key_file"),
        ("admin:\n  listen: 127.0.0.1:8080", 2, "same address"),
        (
            &format!("{tenant}upstream: {{entra: {{}}}}\nextproc:\n  listen: 0.0.0.0:9"),
            6,
            "mutual TLS",
        ),
    ] {
        let yaml = yaml
            .replace(": @", &format!(": {:1<64}", ""))
            .replace("[@]", &format!("[{:1<64}]", ""));
        let message = load(&yaml, Sources::default()).unwrap_err().to_string();
        assert!(message.starts_with(&format!("conf/gate.yaml:{line}: ")), "{yaml}\n{message}");
        assert!(message.contains(cause) && !message.contains("SECRET"), "{yaml}\n{message}");
    }
}

#[test]
fn a_bad_flag_is_blamed_and_not_the_file() {
    let flags = Sources { upstream: Some("ftp://a.example".into()), ..Sources::default() };
    let message = load("upstream: {url: 'https://a.example'}", flags).unwrap_err().to_string();
    assert!(message.starts_with("--upstream"), "{message}");
}

#[test]
fn check_takes_the_file_in_three_ways_and_ignores_other_variables() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("good.yaml"), EXAMPLE).unwrap();
    std::fs::write(folder.path().join("bad.yaml"), "\nnonesuch: 1").unwrap();
    let check = |arguments: &[&str], variables: &[(&str, &str)]| {
        shellgate(folder.path(), &[&["config", "check"], arguments].concat(), variables)
    };
    let variables = [("SHELLGATE_PORT", "tcp://10.0.0.1:80"), ("AZURE_OPENAI_API_KEY", "k")];
    assert_eq!(check(&["good.yaml"], &variables), (0, "good.yaml: ok\n".into()));
    let (code, printed) = check(&["--config", "good.yaml"], &[("SHELLGATE_CONFIG", "bad.yaml")]);
    assert!(code == 0 && printed.contains("AZURE_OPENAI_API_KEY is empty"), "{printed}");
    for (arguments, variable, cause) in [
        (&[][..], ("SHELLGATE_CONFIG", "bad.yaml"), "bad.yaml:2"),
        (&["absent.yaml"], ("A", "a"), "absent.yaml: can't be read"),
        (&["good.yaml"], ("SHELLGATE_UPSTREAM", "nonsense"), "SHELLGATE_UPSTREAM"),
        (&["good.yaml"], ("SHELLGATE_STORE", "nonsense"), "SHELLGATE_STORE"),
    ] {
        let (code, printed) = check(arguments, &[variable]);
        assert!(code == 2 && printed.contains(cause), "{printed}");
    }
}

#[test]
fn check_loads_each_tenants_policy_from_beside_the_config() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text| std::fs::write(folder.path().join("c").join(name), text).unwrap();
    let check = || shellgate(folder.path(), &["config", "check", "c/gate.yaml"], &[]);
    std::fs::create_dir(folder.path().join("c")).unwrap();
    write("gate.yaml", "tenants: {a: {policy: team.yaml}}");
    write("team.yaml", "extends: default\n");
    assert_eq!(check().0, 0);
    write("team.yaml", "extends: default\nnonesuch: 1\n");
    let (code, printed) = check();
    assert!(code == 2 && printed.contains("c/team.yaml:2"), "{printed}");
}

#[test]
fn the_published_schema_is_current_and_closed() {
    let (code, printed) = shellgate(Path::new("."), &["config", "schema"], &[]);
    let schema: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!((code, &schema["additionalProperties"]), (0, &false.into()));
    assert!(schema["properties"]["tenants"].is_object());
    let is_current = printed == include_str!("../../docs/config.schema.json");
    assert!(is_current, "run `shellgate config schema > docs/config.schema.json`");
}

#[test]
fn the_reference_names_every_key() {
    let schema = schemars::schema_for!(Config).to_value();
    let page = include_str!("../../docs/configuration.md");
    for section in schema["$defs"].as_object().unwrap().values().chain([&schema]) {
        for key in section["properties"].as_object().into_iter().flat_map(|keys| keys.keys()) {
            let is_named =
                ["`#`", ".#`", "`#.", ".#."].map(|form| page.contains(&form.replace('#', key)));
            assert!(is_named.contains(&true), "docs/configuration.md lacks `{key}`");
        }
    }
}

#[test]
fn a_new_key_comes_with_its_digest() {
    let new = || shellgate(Path::new("."), &["key", "new"], &[]).1;
    let printed = new();
    let key = printed.lines().next().unwrap().strip_prefix("key: ").unwrap();
    let yaml = format!("tenants:\n  a:\n    {}", printed.lines().nth(1).unwrap());
    assert_eq!(Config::parse(&yaml).unwrap().tenants["a"].key_sha256, [KeyDigest::of(key)]);
    assert_ne!(printed, new());
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(KeyDigest::of("abc").to_string(), abc);
    assert!(format!("0x{abc}").parse::<KeyDigest>().is_err());
}
