use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::host::Host;
use crate::operator::{Operator, assert_has, manifest};

fn with(member: &str, value: Value) -> Vec<u8> {
    let mut manifest = manifest("bad");
    manifest[member] = value;
    manifest.to_string().into()
}

#[test]
fn a_bad_manifest_is_refused_with_its_cause_and_stops_no_other_plugin() {
    let utf16 = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(Vec<u8>, &str); 19] = [
        (with("name", Value::Null), "`name` is required"),
        (with("name", json!("../up")), "`name`: a name is 1 to 100"),
        (with("name", json!("bad\n")), "`name`: a name is 1 to 100"),
        (with("name", json!("x".repeat(101))), "`name`: a name is 1 to 100"),
        (with("displayName", json!(" ")), "`displayName` is required"),
        (with("entry", json!(7)), "`entry` must be a string"),
        (with("entry", json!("a/../../index.js")), "`entry`: "),
        (with("entry", json!("dist\\index.js")), "write the path with `/`"),
        (with("entry", json!("./")), "it must name a file"),
        (with("server", json!("/bin/server.js")), "`server`: "),
        (with("Server", json!("server.js")), "`Server` must be spelled `server`"),
        (with("permissions", json!([1])), "`permissions` must be a list of strings"),
        (with("description", json!("x".repeat(256 << 10))), "262144 bytes"),
        (with("name", json!("good")), "another plugin has the name good"),
        (b"[]".into(), "not a JSON object"),
        (b"{\n\"name\": \"bad\",\n}".into(), "line 3"),
        (b"".into(), "not JSON"),
        (b"[".repeat(100_000), "recursion limit"),
        (utf16, "not UTF-8"),
    ];
    let host = Host::start(Operator::new(), &[]);
    host.operator.place("good", None);
    for (text, cause) in cases {
        host.operator.write("state/plugins/bad/manifest.json", text);
        let listed = host.get("/").json(200);
        assert_eq!(listed["plugins"], json!([host.get("/good/manifest").json(200)]));
        assert_eq!(listed["plugins"][0]["dirName"], "good");
        assert_has(listed["unusable"][0]["error"].as_str().unwrap(), cause);
        assert_has(host.get("/bad/manifest").error(409, "unusable"), cause);
        assert_has(host.operator.run(&["list"]).unwrap(), cause);
    }
    host.operator.run(&["remove", "--yes", "bad"]).unwrap();
    assert_eq!(host.get("").json(200)["unusable"], json!([]));
}

#[test]
fn a_bom_crlf_blank_lines_and_non_ascii_paths_read_as_a_clean_manifest_does() {
    let host = Host::start(Operator::new(), &[]);
    let written = json!({
        "name": "Uhr_2", "displayName": "Uhr ⏰", "entry": "./größe//時計 #1?.js", "server": "sérveur.js",
        "version": "1.0", "description": "d", "author": "Zoë", "icon": "Clock", "type": "module",
        "slot": "tab", "permissions": ["network"], "homepage": { "is": "ignored" },
    });
    let expected = json!({
        "name": "Uhr_2", "displayName": "Uhr ⏰", "entry": "größe/時計 #1?.js", "server": "sérveur.js",
        "version": "1.0", "description": "d", "author": "Zoë", "icon": "Clock", "type": "module",
        "slot": "tab", "permissions": ["network"],
        "dirName": "uhr.v2", "enabled": true, "hosts": [], "paths": [], "env": [], "denied": [],
        "serverRunning": false,
    });
    let clean = format!("{written:#}");
    let windows = format!("\u{feff}\r\n{}\r\n\r\n", clean.replace('\n', "\r\n"));
    for text in [clean.replace('ö', "\\u00f6"), clean, windows] {
        host.operator.write("state/plugins/uhr.v2/manifest.json", text);
        assert_eq!(host.get("/Uhr_2/manifest").json(200), expected);
    }
    host.operator.write("state/plugins/uhr.v2/größe/時計 #1?.js", "// tick");
    let entry = host.get("/Uhr_2/assets/gr%C3%B6%C3%9Fe/%E6%99%82%E8%A8%88%20%231%3F.js");
    assert_eq!(entry.text, "// tick");
}

#[test]
fn odd_directories_and_symlinks_are_not_plugins_and_their_text_cannot_drive_the_terminal() {
    let operator = Operator::new();
    for directory in ["state/plugins/...", "state/plugins/a b\x1b[2J", "outside"] {
        operator.write(&format!("{directory}/manifest.json"), manifest("odd").to_string());
    }
    operator.write("state/plugins/.DS_Store", "");
    operator.write("state/plugins/by-link/index.js", "");
    let outside = operator.path("outside");
    symlink(&outside, operator.path("state/plugins/linked")).unwrap();
    symlink(outside.join("manifest.json"), operator.path("state/plugins/by-link/manifest.json"))
        .unwrap();
    operator.write("state/plugins/bad/manifest.json", with("version", json!("\x1b[2J1\nforged")));

    let listed = operator.run(&["list"]).unwrap();
    assert!(listed.starts_with("bad\tThe bad ⟨U+001B⟩[2J1 forged\tenabled\t"), "{listed}");
    assert_eq!(listed.matches("a directory's name is").count(), 2, "{listed}");
    assert_eq!(listed.matches("it is a symlink").count(), 2, "{listed}");
    assert!(!listed.contains('\x1b') && !listed.contains("DS_Store"), "{listed}");

    assert_has(operator.run(&["remove", "--yes", ".."]).unwrap_err(), "no plugin has that name");
    operator.run(&["remove", "--yes", "linked"]).unwrap();
    assert!(outside.join("manifest.json").exists());
}

#[test]
fn damaged_and_newer_settings_disable_only_their_plugin_and_are_kept() {
    let operator = Operator::new();
    ["first", "second"].iter().for_each(|name| operator.place(name, None));
    for (text, cause) in [("{", "damaged"), (r#"{"version": 2}"#, "version 1, not 2")] {
        operator.write("state/settings/first.json", text);
        assert_has(operator.run(&["allow", "first"]).unwrap_err(), cause);
        assert_has(operator.run(&["list"]).unwrap(), "second\t");
        assert_eq!(operator.read("state/settings/first.json"), text);
    }
    let edited = "\u{feff}{\"version\": 1,\r\n\"enabled\": false, \"hosts\": [\"API.example\"], \"secrets\": {}}";
    operator.write("state/settings/first.json", edited);
    assert_has(operator.run(&["list"]).unwrap(), "disabled\thosts: api.example");
}
