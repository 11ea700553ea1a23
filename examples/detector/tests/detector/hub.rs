//! The download, from a server that each test starts for itself.

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::{fs, thread};

use tripod_examples_testing::Ran;

use crate::harness::Folder;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const MODEL: &str = "home/hub/models--acme--net";
/// A safetensors file without tensors, so that a run gets past the download and no further.
const WEIGHTS: &[u8] = b"\x02\0\0\0\0\0\0\0{}";
const DOWNLOADED: &str = "is not a ResNet";

struct Server {
    url: String,
    requests: Receiver<String>,
}

/// Gives these answers in turn.
fn serve(answers: Vec<Vec<u8>>) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    thread::spawn(move || {
        for answer in answers {
            let (mut socket, _) = listener.accept().unwrap();
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
            let _ = sender.send(head.join("\n").to_lowercase());
            let _ = socket.write_all(&answer);
        }
    });
    Server { url, requests }
}

fn answer(status: u32, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {length}\r\n\r\n"
    );
    [head.as_bytes(), body].concat()
}

fn train(folder: &Folder, server: &Server, variables: &[(&str, &str)]) -> Ran {
    let mut command = folder.command("train --train data/boxes.json --backbone acme/net");
    command
        .env_clear()
        // Windows cannot open a socket without it.
        .envs(std::env::var_os("SYSTEMROOT").map(|it| ("SYSTEMROOT", it)))
        .env("HF_ENDPOINT", &server.url)
        .env("HF_HOME", "home");
    Ran::of(command.envs(variables.iter().copied()))
}

#[test]
fn downloads_once_and_shows_the_token_to_the_hub_alone() {
    let hash = ring::digest::digest(&ring::digest::SHA256, WEIGHTS);
    let hash = String::from_iter(hash.as_ref().iter().map(|it| format!("{it:02x}")));
    let storage = serve(vec![answer(200, "", WEIGHTS)]);
    let redirect = format!(
        "location: {}/blob\r\nx-repo-commit: {COMMIT}\r\nx-linked-etag: \"{hash}\"\r\n",
        storage.url
    );
    let hub = serve(vec![
        answer(307, "location: /renamed\r\n", b""),
        answer(302, &redirect, b""),
    ]);
    let folder = Folder::with_data();
    train(&folder, &hub, &[("HF_TOKEN", "for-tests")]).ends(1, &["downloading", DOWNLOADED]);

    let asked = Vec::from_iter(hub.requests.try_iter());
    assert!(asked[0].starts_with("get /acme/net/resolve/main/model.safetensors "));
    assert!(asked[1].starts_with("get /renamed ") && asked[1].contains("bearer for-tests"));
    assert!(
        !storage
            .requests
            .try_recv()
            .unwrap()
            .contains("authorization")
    );
    assert_eq!(folder.text(&format!("{MODEL}/refs/main")), COMMIT);
    assert_eq!(
        folder.read(&format!("{MODEL}/snapshots/{COMMIT}/model.safetensors")),
        WEIGHTS
    );

    let hub = serve(vec![answer(500, "", b"")]);
    train(&folder, &hub, &[]).ends(1, &[DOWNLOADED]);
    train(&folder, &hub, &[("HF_HUB_OFFLINE", "1")]).ends(1, &[DOWNLOADED]);
    let elsewhere = [("HF_HUB_OFFLINE", "1"), ("HF_HUB_CACHE", "elsewhere")];
    train(&folder, &hub, &elsewhere).ends(1, &["not in the cache at elsewhere", "HF_HUB_OFFLINE"]);
    assert!(hub.requests.try_recv().is_err());
}

#[test]
fn a_failed_download_is_explained_and_leaves_no_file() {
    let mut cut_short = answer(200, "", &[WEIGHTS, &[0; 100]].concat());
    cut_short.truncate(cut_short.len() - 50);
    let wrong_hash = format!("etag: \"{}\"\r\n", "0".repeat(64));
    let folder = Folder::with_data();
    for (answers, message) in [
        (vec![answer(404, "", b"")], "no such model"),
        (vec![answer(401, "", b"")], "HF_TOKEN"),
        (vec![answer(503, "", b"")], "503"),
        (
            vec![answer(200, "", b"<html>Log in</html>")],
            "not a safetensors file",
        ),
        (vec![answer(200, &wrong_hash, WEIGHTS)], "SHA-256"),
        (
            vec![answer(302, "location: /again\r\n", b""); 10],
            "redirects without end",
        ),
        (vec![cut_short], "broke off"),
        (vec![Vec::new()], "--backbone"),
    ] {
        train(&folder, &serve(answers), &[]).ends(1, &["cannot download acme/net", message]);
        let left = fs::read_dir(folder.path(&format!("{MODEL}/snapshots/main")));
        assert_eq!(left.into_iter().flatten().count(), 0, "{message}");
        assert!(!folder.path(&format!("{MODEL}/refs/main")).exists());
    }
}
