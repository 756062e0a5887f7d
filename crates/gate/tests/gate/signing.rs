use std::fs;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fumehood_gate::{ExposeSecret, SigningError, SigningKey};
use serde_json::json;

#[test]
#[ignore = "needs openssl"]
fn openssl_verifies_a_token_however_its_key_was_saved() {
    let directory = tempfile::tempdir().unwrap();
    let openssl = |line: &str| {
        let output = Command::new("openssl").current_dir(&directory).args(line.split(' ')).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    openssl("genrsa -out key 2048");
    let pkcs1 = openssl("rsa -in key -traditional");
    let from_windows = format!("\u{feff}{pkcs1}\n").replace('\n', "\r\n");
    for pem in [&pkcs1, &from_windows, &openssl("pkcs8 -topk8 -nocrypt -in key")] {
        let token = SigningKey::from_pem(pem.as_bytes()).unwrap().jwt(&json!({ "iss": "7" }));
        let token = token.unwrap();
        let (signed, signature) = token.expose_secret().rsplit_once('.').unwrap();
        assert_eq!(signed, "eyJhbGciOiJSUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiI3In0");
        fs::write(directory.path().join("signed"), signed).unwrap();
        fs::write(directory.path().join("signature"), URL_SAFE_NO_PAD.decode(signature).unwrap())
            .unwrap();
        openssl("dgst -sha256 -prverify key -signature signature signed");
    }

    let refusal = |line| SigningKey::from_pem(openssl(line).as_bytes()).unwrap_err();
    assert_eq!(refusal("rsa -in key -pubout"), SigningError::NotPem);
    assert!(matches!(refusal("genrsa 1024"), SigningError::NotRsa(_)));
    assert!(matches!(refusal("genpkey -algorithm ed25519"), SigningError::NotRsa(_)));
}
