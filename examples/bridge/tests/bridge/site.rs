//! A site's side of the protocol, without a browser.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{HandshakeError, WebSocket};
use ureq::http::{HeaderMap, Request, Response};

use crate::running::PATIENCE;

pub const SHOP: &str = "https://shop.example";
pub const OTHER: &str = "https://other.example";

#[derive(Clone)]
pub struct Site {
    pub bridge: String,
    pub origin: String,
    pub token: String,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub struct Session {
    pub site: Site,
    pub id: String,
    pub registration: String,
}

pub struct Socket(WebSocket<TcpStream>);

pub struct Events(Box<dyn Iterator<Item = String>>);

impl Site {
    pub fn get(&self, path: &str) -> Reply {
        Reply::of(self.send("GET", path, ""))
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        Reply::of(self.send("POST", path, &body.to_string()))
    }

    pub fn claim(&self, nonce: &str) -> Value {
        self.post("/connect/claim", json!({ "nonce": nonce, "app": "Shop" })).json()
    }

    pub fn prepare(&self, body: Value) -> Session {
        let reply = self.post("/session/prepare", body);
        assert_eq!(reply.status, 201, "{}", reply.text);
        let text = |name| reply.json()[name].as_str().unwrap().to_owned();
        assert_eq!(text("webmcpUrl"), self.bridge);
        Session {
            site: self.clone(),
            id: text("sessionId"),
            registration: text("registrationToken"),
        }
    }

    /// The socket, or the status with which the upgrade was refused.
    pub fn socket(&self, path: &str) -> Result<Socket, u16> {
        let address = self.bridge.trim_start_matches("http://");
        let mut request = format!("ws://{address}{path}").into_client_request().unwrap();
        request.headers_mut().insert("origin", self.origin.parse().unwrap());
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Socket(socket)),
            Err(HandshakeError::Failure(tungstenite::Error::Http(reply))) => {
                Err(reply.status().into())
            }
            Err(error) => panic!("{error}"),
        }
    }

    pub fn register(&self, token: &str) -> Value {
        self.socket("/webmcp/register")
            .unwrap()
            .exchange(json!({ "type": "register", "token": token }))
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Response<ureq::Body> {
        let bearer = format!("Bearer {}", self.token);
        let headers = [("origin", &*self.origin), ("authorization", &bearer)];
        send(method, &format!("{}{path}", self.bridge), &headers, body)
    }
}

impl Session {
    pub fn post(&self, action: &str, body: Value) -> Reply {
        self.site.post(&format!("/session/{}/{action}", self.id), body)
    }

    pub fn status(&self) -> Value {
        self.site.get(&format!("/session/{}", self.id)).json()["status"].take()
    }

    pub fn channel_path(&self) -> String {
        let granted = self.site.register(&self.registration);
        assert_eq!(granted["type"], "registerSuccess");
        format!(
            "{}?token={}",
            granted["channel"].as_str().unwrap(),
            granted["token"].as_str().unwrap()
        )
    }

    pub fn offer(&self, tool: &str) -> Socket {
        let mut socket = self.site.socket(&self.channel_path()).unwrap();
        let reply = socket.exchange(json!({ "type": "registerTool", "name": tool }));
        assert_eq!(reply, json!({ "type": "ack", "registration": "registerTool", "name": tool }));
        socket
    }

    pub fn approve(&self) -> Events {
        let events = self.events();
        assert_eq!(self.post("approve", json!({})).status, 200);
        events
    }

    pub fn events(&self) -> Events {
        let path = format!("/session/{}/stream", self.id);
        let reply = self.site.send("GET", &path, "");
        assert_eq!(reply.headers()["content-type"], "text/event-stream");
        Events(Box::new(
            BufReader::new(reply.into_body().into_reader()).lines().map(Result::unwrap),
        ))
    }
}

impl Events {
    /// The names of the events up to the next one called `last`, without repeats.
    pub fn names_until(&mut self, last: &str) -> Vec<String> {
        let mut names: Vec<_> =
            self.map(|(name, _)| name).take_while(|name| name != last).collect();
        names.dedup();
        names
    }

    /// The text of the chunks before the next event called `name`.
    #[track_caller]
    pub fn text_until(&mut self, name: &str) -> String {
        let mut text = String::new();
        for (event, data) in self {
            if event == name {
                return text;
            }
            if event == "chunk" {
                text += data.as_str().unwrap();
            }
        }
        panic!("the stream ended with no {name}, after {text:?}");
    }
}

impl Iterator for Events {
    type Item = (String, Value);

    fn next(&mut self) -> Option<(String, Value)> {
        let mut field = |name| self.0.find_map(|line| line.strip_prefix(name).map(str::to_owned));
        let (name, data) = (field("event: ")?, field("data: ")?);
        assert!(!data.contains(['\u{2028}', '\u{2029}']), "JavaScript would end the line there");
        Some((name, serde_json::from_str(&data).unwrap()))
    }
}

impl Socket {
    /// The reply, or null if the bridge closed the socket instead.
    pub fn exchange(&mut self, message: impl ToString) -> Value {
        let _ = self.0.send(message.to_string().into());
        self.receive()
    }

    pub fn receive(&mut self) -> Value {
        std::iter::repeat_with(|| self.receive_any()).find(|it| it["type"] != "ping").unwrap()
    }

    pub fn receive_any(&mut self) -> Value {
        let message = self.0.read().ok().filter(tungstenite::Message::is_text);
        message.map_or(Value::Null, |text| serde_json::from_slice(&text.into_data()).unwrap())
    }

    pub fn send(&mut self, message: Value) {
        self.0.send(message.to_string().into()).unwrap();
    }

    /// Answers the next call with `response`, and returns the call.
    pub fn answer(&mut self, mut response: Value) -> Value {
        let call = self.receive();
        assert_eq!(call["type"], "callTool");
        (response["type"], response["id"]) = (json!("toolResponse"), call["id"].clone());
        self.send(response);
        call
    }
}

impl Reply {
    pub fn of(reply: Response<ureq::Body>) -> Self {
        let (head, mut body) = reply.into_parts();
        Self {
            status: head.status.into(),
            headers: head.headers,
            text: body.read_to_string().unwrap(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn problem(&self) -> (u16, String) {
        assert!(self.json()["error"].is_string());
        (self.status, self.json()["code"].as_str().unwrap().into())
    }
}

pub fn post(url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    Reply::of(send("POST", url, headers, body))
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Response<ureq::Body> {
    let request =
        Request::builder().method(method).uri(url).header("content-type", "application/json");
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let client = config.timeout_global(Some(PATIENCE)).build().new_agent();
    client.run(request.body(body).unwrap()).unwrap()
}
