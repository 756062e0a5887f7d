//! Pairing by link, through the real xdg-utils.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::running::{Bridge, PATIENCE, Visitor, nonce};
use crate::site::SHOP;

/// A desktop in the visitor's home, whose browser only notes the page that it is to open.
pub struct Desktop<'a>(&'a Visitor);

impl<'a> Desktop<'a> {
    pub fn of(visitor: &'a Visitor) -> Self {
        let desktop = Self(visitor);
        let (script, opened) = (desktop.path("browser.sh"), desktop.path("opened"));
        fs::write(&script, format!("echo \"$1\" > {}", opened.display())).unwrap();
        let entry = format!(
            "[Desktop Entry]\nType=Application\nName=Browser\nExec=/bin/sh {} %u\n",
            script.display()
        );
        fs::create_dir_all(desktop.path("share/applications")).unwrap();
        fs::write(desktop.path("share/applications/browser.desktop"), entry).unwrap();
        let defaults = "[Default Applications]\nx-scheme-handler/http=browser.desktop\n";
        fs::write(desktop.path("share/applications/mimeapps.list"), defaults).unwrap();
        desktop
    }

    pub fn variables(&self) -> [(&'static str, String); 5] {
        let path = |name| self.path(name).to_str().unwrap().to_owned();
        [
            ("XDG_CONFIG_HOME", path(".config")),
            ("XDG_DATA_HOME", path(".local/share")),
            ("XDG_DATA_DIRS", path("share")),
            ("XDG_CURRENT_DESKTOP", "X-Generic".into()),
            // xdg-open looks for a handler only where there seems to be a display.
            ("WAYLAND_DISPLAY", path("no-display")),
        ]
    }

    pub fn bridge(&self, args: &[&str]) {
        assert!(self.0.command(args).envs(self.variables()).status().unwrap().success());
    }

    pub fn opened_page(&self) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let line = fs::read_to_string(self.path("opened")).unwrap_or_default();
            if let Some(page) = line.strip_suffix('\n') {
                return page.into();
            }
            assert!(Instant::now() < deadline, "no page was opened");
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn run(&self, program: &str, args: &[&str]) -> String {
        let mut command = Command::new(program);
        command.args(args).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.path(""));
        String::from_utf8(command.envs(self.variables()).output().unwrap().stdout).unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.home.path().join(name)
    }
}

#[test]
#[ignore = "needs xdg-utils and gio"]
fn a_registered_bridge_gets_the_desktops_links_and_opens_its_page() {
    let bridge = Bridge::start();
    let (desktop, nonce) = (Desktop::of(&bridge.visitor), nonce());
    let odd = desktop.path("my $tate \"100%\" \\`");
    symlink(desktop.path(""), &odd).unwrap();
    desktop.bridge(&["--state", odd.join("state").to_str().unwrap(), "register"]);
    let link = format!(
        "leuria://connect?origin=https%3A%2F%2Fshop.example&nonce={nonce}&app=A+%24(b)&tools=1"
    );
    desktop.run("gio", &["open", &link]);
    bridge.decide(&desktop.opened_page(), true);
    assert_eq!(bridge.stranger(SHOP).claim(&nonce)["status"], "allowed");

    let handlers = || desktop.run("gio", &["mime", "x-scheme-handler/leuria"]);
    assert!(handlers().contains("fumehood-bridge.desktop"));
    desktop.bridge(&["register", "--remove"]);
    assert!(!handlers().contains("fumehood-bridge.desktop"));
}

#[test]
fn a_bad_link_is_refused_with_its_cause() {
    let (bridge, nonce) = (Bridge::start(), nonce());
    for (link, cause) in [
        (SHOP.into(), "a site and its nonce"),
        (format!("leuria://site?origin={SHOP}"), "only leuria://connect"),
        (format!("leuria://connect?origin={SHOP}"), "one `nonce`"),
        (format!("leuria://connect?origin={SHOP}&origin={SHOP}&nonce={nonce}"), "one `origin`"),
        (format!("leuria://connect?origin=file:///&nonce={nonce}"), "origin"),
        (format!("leuria://connect?origin={SHOP}&nonce=short"), "22 to 128"),
    ] {
        let error = bridge.visitor.run(&["link", &link]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(bridge.stranger(SHOP).get("/health").status, 403);
}
