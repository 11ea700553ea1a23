//! Downloads a model's files from the Hugging Face hub, into the cache that its own clients use.

mod cache;
mod download;
mod environment;
mod http;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, bail, ensure};

use cache::Repository;
use download::Download;
use http::{Answer, Client};

/// The commit that each name has stood for in this process. Another client may move the cache's
/// reference between two files, which must still come from one commit.
static COMMITS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// Whether this has the form `owner/name` or `owner/name@revision`.
pub fn is_model_name(name: &str) -> bool {
    let (id, revision) = split_revision(name);
    id.split('/').count() == 2 && is_plain_path(id) && is_plain_path(revision)
}

/// The path of one of a model's files. Only one that is not yet in the cache needs the network.
pub fn file(model: &str, file: &str) -> Result<PathBuf> {
    any_of(model, &[file])?.with_context(|| match COMMITS.lock().unwrap_or_else(PoisonError::into_inner).get(model) {
        Some(commit) => format!(
            "{model} has no {file} at commit {commit}. If that is an old one, pin a newer with @, or \
             delete the model's folder in the cache"
        ),
        None => format!("{model} has no {file}"),
    })
}

/// The first of these files that is in the cache, or else the first that the model has.
pub fn any_of(model: &str, files: &[&str]) -> Result<Option<PathBuf>> {
    for may_download in [false, true] {
        for file in files {
            if let Some(path) = find(model, file, may_download)? {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}

fn find(model: &str, file: &str, may_download: bool) -> Result<Option<PathBuf>> {
    ensure!(
        is_model_name(model) && is_plain_path(file),
        "`{model}` and `{file}` do not name a file on the hub"
    );
    let (id, revision) = split_revision(model);
    let repository = Repository::new(&environment::cache()?, id);
    let mut commits = COMMITS.lock().unwrap_or_else(PoisonError::into_inner);
    let known = commits.get(model).cloned();
    let known = known.or_else(|| repository.commit_of(revision));
    let wanted = known.as_deref().unwrap_or(revision);

    let path = repository.snapshot(wanted).join(file);
    let (commit, path) = if path.is_file() {
        (wanted.to_owned(), Some(path))
    } else if !may_download || repository.lacks(wanted, file) {
        (wanted.to_owned(), None)
    } else {
        ensure!(
            !environment::is_offline(),
            "{file} of {model} is not in the cache at {}, and HF_HUB_OFFLINE or \
             TRANSFORMERS_OFFLINE is set: unset it, or give the path of a copy",
            repository.folder.display()
        );
        let endpoint = environment::endpoint();
        let (commit, path) =
            fetch(&endpoint, &repository, id, wanted, file).with_context(|| {
                let cached = known.as_ref().map_or(String::new(), |commit| {
                    let reference = repository.reference(revision);
                    format!(" at commit {commit}, as {} says", reference.display())
                });
                format!("cannot download {file} of {model}{cached} from {endpoint}")
            })?;
        if commit != wanted {
            repository.set_commit_of(revision, &commit)?;
        }
        (commit, path)
    };
    if commit != revision {
        commits.insert(model.to_owned(), commit);
    }
    Ok(path)
}

/// Asks the hub. Gives the commit that `revision` stands for, and the file if that has it.
fn fetch(
    endpoint: &str,
    repository: &Repository,
    id: &str,
    revision: &str,
    file: &str,
) -> Result<(String, Option<PathBuf>)> {
    let url = |revision: &str| {
        let revision = revision.replace('/', "%2F").replace('+', "%2B");
        format!("{endpoint}/{id}/resolve/{revision}/{file}")
    };
    let client = Client::new();
    let answer: Answer = http::retry(|| client.open(&url(revision)))?;
    // A mirror may not name the commit.
    let commit = answer.commit.as_deref().unwrap_or(revision).to_owned();
    ensure!(
        commit == revision || !is_commit(revision),
        "the server answered with another commit, {commit}"
    );
    match (answer.status().as_u16(), answer.header("x-error-code")) {
        (200, _) => {}
        (404, Some("EntryNotFound")) => {
            if is_commit(&commit) {
                repository.set_lacks(&commit, file);
            }
            return Ok((commit, None));
        }
        // A mirror may not say what is missing, but other files show that the model is there.
        (404, None) if repository.snapshot(&commit).is_dir() => return Ok((commit, None)),
        _ => bail!(answer.refusal()),
    }
    let download = Download {
        client: &client,
        url: url(&commit),
        title: format!("{file} of {id}"),
        repository,
        commit: &commit,
        file,
    };
    let path = download.run(answer)?;
    Ok((commit, Some(path)))
}

fn split_revision(model: &str) -> (&str, &str) {
    model.split_once('@').unwrap_or((model, "main"))
}

/// Whether this is safe as a part of a URL, and as a path below the cache.
fn is_plain_path(path: &str) -> bool {
    path.split('/').all(|part| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
            && (part.chars()).all(|it| it.is_ascii_alphanumeric() || "-_.+".contains(it))
    })
}

fn is_commit(revision: &str) -> bool {
    is_hex(revision, 40)
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && (text.bytes()).all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}
