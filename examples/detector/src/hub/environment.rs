//! The variables that `huggingface_hub` reads, with the meanings that it gives them.

use std::io::ErrorKind;
use std::path::{self, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context as _, Result, bail};
use tripod_examples::console::note;
use ureq::Proxy;
use ureq::http::Uri;

fn variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn is_true(value: Option<String>) -> bool {
    value.is_some_and(|it| ["1", "on", "true", "yes"].contains(&&*it.to_lowercase()))
}

pub fn is_offline() -> bool {
    is_true(variable("HF_HUB_OFFLINE").or_else(|| variable("TRANSFORMERS_OFFLINE")))
}

pub fn endpoint() -> String {
    let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    endpoint.trim_end_matches('/').to_owned()
}

/// How long a server may be silent.
pub fn timeout() -> Duration {
    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse::<u32>().ok());
    Duration::from_secs(seconds.filter(|&it| it > 0).unwrap_or(30).into())
}

/// With `~`, `$NAME` and `${NAME}` filled in, which a Dockerfile or an `.env` file leaves as they are.
fn path(name: &str) -> Option<PathBuf> {
    let Some(value) = variable(name) else {
        let not_unicode = env::var_os(name).filter(|it| it.to_str().is_none());
        return not_unicode.map(PathBuf::from);
    };
    let mut parts = value.split('$');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let end = part.find(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let braced = part.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
        text += &env::var(name).map_or(format!("${part}"), |value| value + rest);
    }
    Some(match text.strip_prefix('~').zip(env::home_dir()) {
        Some((rest, home)) if rest.is_empty() || rest.starts_with(path::is_separator) => {
            home.join(rest.trim_start_matches(path::is_separator))
        }
        _ => text.into(),
    })
}

fn home() -> Option<PathBuf> {
    let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path("HF_HOME").or_else(|| Some(user_cache()?.join("huggingface")))
}

pub fn cache() -> Result<PathBuf> {
    let named = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
    (named.or_else(|| Some(home()?.join("hub"))))
        .context("there is no home folder to keep downloads in: set HF_HOME")
}

pub struct Token {
    pub secret: String,
    /// The variable or the file that it is from.
    pub source: String,
}

/// From a variable, or else as `hf auth login` saved it.
pub fn token() -> Option<Token> {
    if is_true(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
        return None;
    }
    let named = |name: &str| Some((variable(name)?, name.to_owned()));
    let saved = || {
        let path = path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
        let source = path.display().to_string();
        let secret = fs::read_to_string(path).inspect_err(|error| {
            if error.kind() != ErrorKind::NotFound {
                note(format!("warning: cannot read the token {source}: {error}"));
            }
        });
        Some((
            secret.ok()?.trim_start_matches('\u{feff}').trim().into(),
            source,
        ))
    };
    let (secret, source) = named("HF_TOKEN")
        .or_else(|| named("HUGGING_FACE_HUB_TOKEN"))
        .or_else(saved)?;
    (!secret.is_empty()).then_some(Token { secret, source })
}

/// The proxy for the URL's scheme, or else the one for all. ureq's own choice would be the reverse.
pub fn proxy(url: &Uri) -> Result<Option<Proxy>> {
    let setting = |kind: &str| {
        let name = format!("{kind}_proxy");
        let named = |name: String| Some((variable(&name)?, name));
        named(name.clone()).or_else(|| named(name.to_uppercase()))
    };
    if setting("no").is_some_and(|(hosts, _)| hosts.split(',').any(|it| is_exempt(url, it))) {
        return Ok(None);
    }
    let scheme = url.scheme_str().unwrap_or("https");
    let Some((_, chosen)) = setting(scheme).or_else(|| setting("all")) else {
        return Ok(None);
    };
    // Programs that set a SOCKS proxy mostly set an HTTP one beside it.
    let mut settings = [scheme, "all", "https", "http"]
        .into_iter()
        .filter_map(setting);
    match settings.find(|(value, _)| !value.to_lowercase().starts_with("socks")) {
        // The value is not shown, since it may hold a password.
        Some((value, name)) => {
            (Proxy::new(&value).map(Some)).with_context(|| format!("cannot use {name}"))
        }
        None => bail!(
            "{chosen} names a SOCKS proxy, which this program cannot use: set {}_PROXY to an HTTP \
             proxy, or unset {chosen}",
            scheme.to_uppercase()
        ),
    }
}

/// An entry of `NO_PROXY` is `*`, or a host with its subdomains and perhaps a port.
fn is_exempt(url: &Uri, entry: &str) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let usual_port = if url.scheme_str() == Some("http") {
        80
    } else {
        443
    };
    let host = format!(".{}", host.to_lowercase());
    let with_port = format!("{host}:{}", url.port_u16().unwrap_or(usual_port));
    let entry = entry.trim().to_lowercase().replace(['[', ']'], "");
    let suffix = format!(".{}", entry.trim_start_matches(['*', '.']));
    entry == "*" || host.ends_with(&suffix) || with_port.ends_with(&suffix)
}
