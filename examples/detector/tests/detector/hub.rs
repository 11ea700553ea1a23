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
/// From `sha256sum` and `git hash-object`.
const SHA256: &str = "411a485216e432ece6b9af94fa32154cf79a2a56d4f81266baa50063f45092bd";
const GIT_SHA1: &str = "7b19cc601c0e9f2f80f83c1b0b2d9586d018ae2b";
const DOWNLOADED: &str = "has no ResNet";

struct Server {
    url: String,
    requests: Receiver<String>,
}

impl Server {
    /// The heads of the requests so far, in lower case.
    fn asked(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

/// Gives these answers in turn. As a proxy, it plays the server at the tunnel's end too.
fn serve(answers: Vec<Vec<u8>>) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    thread::spawn(move || {
        for answer in answers {
            let (socket, _) = listener.accept().unwrap();
            let read_head = || {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
                head.join("\n").to_lowercase() + "\n"
            };
            let mut head = read_head();
            if head.starts_with("connect ") {
                (&socket).write_all(b"HTTP/1.1 200 X\r\n\r\n").unwrap();
                head += &read_head();
            }
            let _ = sender.send(head);
            let _ = (&socket).write_all(&answer);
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

/// The hub's own answer with a file that is in LFS.
fn weights(status: u32, headers: &str, body: &[u8]) -> Vec<u8> {
    let headers = format!("x-repo-commit: {COMMIT}\r\netag: \"{SHA256}\"\r\n{headers}");
    answer(status, &headers, body)
}

fn whole() -> Vec<u8> {
    weights(200, "", WEIGHTS)
}

fn first_bytes(count: usize) -> Vec<u8> {
    whole()[..whole().len() - WEIGHTS.len() + count].to_vec()
}

fn bytes_from(offset: usize) -> Vec<u8> {
    let range = format!("content-range: bytes {offset}-9/10\r\n");
    weights(206, &range, &WEIGHTS[offset..])
}

fn busy() -> Vec<u8> {
    answer(503, "retry-after: 0\r\n", b"")
}

fn train_on(model: &str, folder: &Folder, server: &Server, variables: &[(&str, &str)]) -> Ran {
    let mut command = folder.command(&format!("train --train data/boxes.json --backbone {model}"));
    command
        .env_clear()
        // Windows cannot open a socket without it.
        .envs(std::env::var_os("SYSTEMROOT").map(|it| ("SYSTEMROOT", it)))
        .envs(["HOME", "USERPROFILE"].map(|name| (name, folder.path("user"))))
        .env("HF_ENDPOINT", &server.url)
        .env("HF_HOME", "home");
    Ran::of(command.envs(variables.iter().copied()))
}

fn train(folder: &Folder, server: &Server, variables: &[(&str, &str)]) -> Ran {
    train_on("acme/net", folder, server, variables)
}

fn snapshot() -> String {
    format!("{MODEL}/snapshots/{COMMIT}/model.safetensors")
}

#[test]
fn downloads_once_and_shows_the_token_to_the_hub_alone() {
    let storage = serve(vec![answer(200, "", WEIGHTS)]);
    let redirect = format!(
        "location: {}/blob\r\nx-repo-commit: {COMMIT}\r\nx-linked-etag: \"{SHA256}\"\r\n",
        storage.url
    );
    let hub = serve(vec![
        answer(307, "location: /renamed\r\n", b""),
        answer(302, &redirect, b""),
    ]);
    let folder = Folder::with_data();
    train(&folder, &hub, &[("HF_TOKEN", "for-tests")]).ends(1, &["downloading", DOWNLOADED]);

    let asked = hub.asked();
    assert!(asked[0].starts_with("get /acme/net/resolve/main/model.safetensors "));
    assert!(asked[1].starts_with("get /renamed ") && asked[1].contains("bearer for-tests"));
    assert!(!storage.asked()[0].contains("authorization"));
    assert_eq!(folder.text(&format!("{MODEL}/refs/main")), COMMIT);
    assert_eq!(folder.read(&snapshot()), WEIGHTS);
    assert_eq!(folder.read(&format!("{MODEL}/blobs/{SHA256}")), WEIGHTS);
    #[cfg(unix)]
    assert_eq!(
        fs::read_link(folder.path(&snapshot())).unwrap().to_str(),
        Some(&*format!("../../blobs/{SHA256}"))
    );

    let hub = serve(vec![answer(400, "", b"")]);
    train(&folder, &hub, &[]).ends(1, &[DOWNLOADED]);
    train(&folder, &hub, &[("HF_HUB_OFFLINE", "1")]).ends(1, &[DOWNLOADED]);
    let elsewhere = [("HF_HUB_OFFLINE", "1"), ("HF_HUB_CACHE", "elsewhere")];
    train(&folder, &hub, &elsewhere).ends(1, &["not in the cache at elsewhere", "HF_HUB_OFFLINE"]);
    assert!(hub.asked().is_empty());
}

#[test]
fn a_file_outside_lfs_has_gits_hash_and_a_relative_redirect() {
    let redirect = format!("location: other?a=b\r\nx-repo-commit: {COMMIT}\r\n");
    let etag = format!("etag: W/\"{GIT_SHA1}\"\r\n");
    let hub = serve(vec![
        answer(307, &redirect, b""),
        answer(200, &etag, WEIGHTS),
    ]);
    let folder = Folder::with_data();
    train(&folder, &hub, &[]).ends(1, &[DOWNLOADED]);
    assert!(hub.asked()[1].starts_with("get /acme/net/resolve/main/other?a=b "));
    assert_eq!(folder.read(&format!("{MODEL}/blobs/{GIT_SHA1}")), WEIGHTS);
}

#[test]
fn a_mirror_that_names_no_commit_and_no_hash_is_cached_too() {
    let (folder, hub) = (Folder::with_data(), serve(vec![answer(200, "", WEIGHTS)]));
    for offline in ["0", "1"] {
        let variables = [("HF_HUB_OFFLINE", offline)];
        train_on("acme/net@refs/pr/1", &folder, &hub, &variables).ends(1, &[DOWNLOADED]);
    }
}

#[test]
fn a_mirror_may_name_them_only_in_its_answer_to_head() {
    let hub = serve(vec![answer(200, "", WEIGHTS), weights(200, "", b"")]);
    let folder = Folder::with_data();
    train(&folder, &hub, &[]).ends(1, &[DOWNLOADED]);
    assert!(hub.asked()[1].starts_with("head /acme/net/resolve/main/model.safetensors "));
    assert_eq!(folder.text(&format!("{MODEL}/refs/main")), COMMIT);
    assert_eq!(folder.read(&format!("{MODEL}/blobs/{SHA256}")), WEIGHTS);
}

#[test]
fn the_token_is_a_variables_or_else_the_saved_one() {
    let folder = Folder::with_data();
    folder.write("home/token", "saved\r\n");
    folder.write("user/other", "moved\n");
    for (variables, token, advice) in [
        (&[][..], Some("saved"), "the token from home"),
        (&[("HF_TOKEN", "set")], Some("set"), "from HF_TOKEN"),
        (&[("HF_TOKEN_PATH", "~/other")], Some("moved"), "other is"),
        (&[("HF_TOKEN_PATH", "absent")], None, "hf auth login"),
        (&[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")], None, "HF_TOKEN"),
    ] {
        let hub = serve(vec![answer(401, "", b"")]);
        train(&folder, &hub, variables).ends(1, &[advice]);
        let asked = hub.asked().concat();
        let sent = (asked.lines()).find_map(|it| it.strip_prefix("authorization: bearer "));
        assert_eq!(sent, token);
    }
}

#[test]
fn a_path_may_start_at_the_home_folder_or_a_variable() {
    let (folder, hub) = (Folder::with_data(), serve(Vec::new()));
    for (index, (name, value, cache)) in [
        ("HF_HOME", "~/a", "user/a/hub"),
        ("HF_HOME", "$HOME/b", "user/b/hub"),
        ("HF_HUB_CACHE", "~", "user"),
        (
            "HUGGINGFACE_HUB_CACHE",
            "${HF_HOME}2/$UNSET",
            "home2/$UNSET",
        ),
        ("HF_HOME", "~c", "~c/hub"),
    ]
    .into_iter()
    .enumerate()
    {
        let snapshot = format!("{cache}/models--acme--{index}/snapshots/{COMMIT}");
        folder.write(&format!("{snapshot}/model.safetensors"), WEIGHTS);
        let variables = [(name, value), ("HF_HUB_OFFLINE", "1")];
        let model = format!("acme/{index}@{COMMIT}");
        train_on(&model, &folder, &hub, &variables).ends(1, &[DOWNLOADED]);
    }
}

#[test]
fn a_revision_is_a_branch_a_tag_or_a_commit() {
    for (revision, in_url) in [
        ("v1.0", "v1.0"),
        ("refs/pr/7", "refs%2fpr%2f7"),
        (COMMIT, COMMIT),
    ] {
        let (folder, hub) = (Folder::with_data(), serve(vec![whole()]));
        let model = format!("acme/net@{revision}");
        for offline in ["0", "1"] {
            train_on(&model, &folder, &hub, &[("HF_HUB_OFFLINE", offline)]).ends(1, &[DOWNLOADED]);
        }
        assert!(hub.asked()[0].starts_with(&format!("get /acme/net/resolve/{in_url}/model")));
        let reference = fs::read_to_string(folder.path(&format!("{MODEL}/refs/{revision}")));
        assert_eq!(
            reference.ok().as_deref(),
            (revision != COMMIT).then_some(COMMIT)
        );
        train(&folder, &hub, &[("HF_HUB_OFFLINE", "1")]).ends(1, &["not in the cache"]);
    }
    let (folder, hub) = (Folder::with_data(), serve(vec![whole()]));
    for model in ["acme/net@", "acme/net@../up"] {
        train_on(model, &folder, &hub, &[]).ends(1, &["is not a .safetensors or .pth file"]);
    }
    let other = format!("acme/net@{}", "f".repeat(40));
    train_on(&other, &folder, &hub, &[]).ends(1, &["another commit"]);
}

#[test]
fn a_further_file_comes_from_the_commit_of_those_in_the_cache() {
    let (folder, hub) = (Folder::with_data(), serve(vec![whole()]));
    folder.write(&format!("{MODEL}/refs/main"), COMMIT);
    // Another commit had the same contents, so the body is not needed.
    folder.write(&format!("{MODEL}/blobs/{SHA256}"), WEIGHTS);
    let ran = train(&folder, &hub, &[]).ends(1, &[DOWNLOADED]);
    assert!(!ran.stderr.contains("downloading"));
    assert!(hub.asked()[0].starts_with(&format!("get /acme/net/resolve/{COMMIT}/")));
}

#[test]
fn a_file_that_the_model_lacks_is_asked_for_once() {
    let missing = weights(404, "x-error-code: EntryNotFound\r\n", b"");
    let (folder, hub) = (Folder::with_data(), serve(vec![missing; 2]));
    for _ in 0..2 {
        train(&folder, &hub, &[]).ends(1, &["acme/net has no model.safetensors"]);
    }
    assert_eq!(hub.asked().len(), 1);
    assert_eq!(
        folder.read(&format!("{MODEL}/.no_exist/{COMMIT}/model.safetensors")),
        b""
    );
}

#[test]
fn it_tries_again_and_resumes_where_the_transfer_broke_off() {
    let limited = answer(429, "ratelimit: \"resolvers\";r=0;t=0\r\n", b"");
    let hub = serve(vec![
        busy(),
        limited,
        first_bytes(3),
        // This server ignores the range, and the next hangs up.
        first_bytes(6),
        Vec::new(),
        bytes_from(6),
    ]);
    let folder = Folder::with_data();
    let phrases = ["503", "429", "in 0 s", "at byte 6", "in 1 s", DOWNLOADED];
    train(&folder, &hub, &[]).ends(1, &phrases);
    let asked = hub.asked();
    let ranges =
        (asked.iter()).map(|it| it.lines().find_map(|it| it.strip_prefix("range: bytes=")));
    assert!(ranges.eq([None, None, None, Some("3-"), Some("6-"), Some("6-")]));
    assert!(asked[3].starts_with(&format!("get /acme/net/resolve/{COMMIT}/")));
    assert_eq!(folder.read(&snapshot()), WEIGHTS);
}

#[test]
fn the_next_run_resumes_what_is_sound_of_a_partial_file() {
    let partial = format!("{MODEL}/blobs/{SHA256}.incomplete");
    let folder = Folder::with_data();
    let hub = serve([vec![first_bytes(4)], vec![busy(); 6]].concat());
    train(&folder, &hub, &[]).ends(1, &["6 attempts failed", "503"]);
    assert_eq!(folder.read(&partial), WEIGHTS[..4]);

    for (left, answers) in [
        (&WEIGHTS[..4], vec![whole(), bytes_from(4)]),
        (WEIGHTS, vec![whole(), answer(416, "", b"")]),
        (b"junk", vec![whole(), bytes_from(4), whole()]),
    ] {
        let (folder, count, hub) = (Folder::with_data(), answers.len(), serve(answers));
        folder.write(&partial, left);
        train(&folder, &hub, &[]).ends(1, &[DOWNLOADED]);
        let asked = hub.asked();
        assert!(asked[1].contains(&format!("range: bytes={}-\n", left.len())));
        assert_eq!(
            (asked.len(), &folder.read(&snapshot())[..]),
            (count, WEIGHTS)
        );
        assert!(!folder.path(&partial).exists());
    }
}

#[test]
fn an_http_proxy_is_used_beside_a_socks_one_unless_the_host_is_exempt() {
    for (name, exempt, is_used) in [
        ("HTTP_PROXY", "", true),
        ("https_proxy", "example.org,27.0.0.1,127.0.0.1:1", true),
        ("HTTP_PROXY", "example.org, 127.0.0.1", false),
        ("HTTP_PROXY", "*", false),
    ] {
        let [hub, proxy, socks] = [(); 3].map(|()| serve(vec![whole()]));
        let socks_url = socks.url.replace("http", "socks5");
        let variables = [
            ("ALL_PROXY", &*socks_url),
            (name, &proxy.url),
            ("NO_PROXY", exempt),
        ];
        train(&Folder::with_data(), &hub, &variables).ends(1, &[DOWNLOADED]);
        let counts = [hub, proxy, socks].map(|it| it.asked().len());
        assert_eq!(counts, [usize::from(!is_used), usize::from(is_used), 0]);
    }
    let (folder, hub) = (Folder::with_data(), serve(vec![whole()]));
    let socks_url = hub.url.replace("http", "socks5h");
    train(&folder, &hub, &[("ALL_PROXY", &socks_url)]).ends(1, &["SOCKS proxy", "HTTP_PROXY"]);
    // A proxy for another scheme does not apply.
    let proxy = serve(vec![whole()]);
    train(&folder, &hub, &[("HTTPS_PROXY", &proxy.url)]).ends(1, &[DOWNLOADED]);
    assert!(proxy.asked().is_empty());
}

#[test]
fn a_failed_download_is_explained_and_leaves_no_file() {
    let wrong_hash = |digits| {
        answer(
            200,
            &format!("etag: \"{}\"\r\n", "0".repeat(digits)),
            WEIGHTS,
        )
    };
    let coded = |status, code| answer(status, &format!("x-error-code: {code}\r\n"), b"");
    let folder = Folder::with_data();
    for (answers, message) in [
        (vec![answer(404, "", b"")], "no such model"),
        (vec![coded(401, "RepoNotFound")], "check the name"),
        (vec![coded(403, "GatedRepo")], "accept its terms"),
        (vec![coded(404, "RevisionNotFound")], "no such branch"),
        (vec![busy(); 6], "503"),
        (
            vec![answer(200, "", b"<html>Log in</html>")],
            "not a safetensors file",
        ),
        (vec![wrong_hash(64)], "SHA-256"),
        (vec![wrong_hash(40)], "SHA-1"),
        (
            vec![answer(302, "location: /again\r\n", b""); 10],
            "redirects without end",
        ),
    ] {
        let phrases = ["cannot download model.safetensors of acme/net", message];
        train(&folder, &serve(answers), &[]).ends(1, &phrases);
        for part in ["blobs", "snapshots", "refs"] {
            let left = fs::read_dir(folder.path(&format!("{MODEL}/{part}")));
            assert_eq!(left.into_iter().flatten().count(), 0, "{message}");
        }
    }
}
