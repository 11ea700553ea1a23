//! Brings one file into the cache: it resumes where an attempt or a run broke off, and checks the hash.

use std::fs::{self, File};
use std::io::{Read as _, Seek as _, SeekFrom, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use ring::digest;
use tripod_examples::console::{note, progress};
use tripod_examples::files;

use super::cache::{Repository, make_folder_of, unwritable};
use super::http::{Answer, Client, Failure, retry};

const CHUNK_BYTES: usize = 1 << 18;

pub struct Download<'a> {
    pub client: &'a Client,
    /// It names the commit, so that every part is of one file.
    pub url: String,
    pub title: String,
    pub repository: &'a Repository,
    pub commit: &'a str,
    pub file: &'a str,
}

impl Download<'_> {
    /// `answer` is the server's to a request for the whole file.
    pub fn run(&self, answer: Answer) -> Result<PathBuf> {
        let (repository, hash) = (self.repository, answer.hash.clone());
        let unhashed = || format!("{}--{}", self.commit, self.file).replace('/', "--");
        let name = hash.clone().unwrap_or_else(unhashed);
        let _lock = repository.lock(&name)?;
        let path = repository.snapshot(self.commit).join(self.file);
        if path.is_file() {
            return Ok(path);
        }
        let blob = repository.blob(&name);
        if hash.is_none() || !blob.is_file() {
            let partial = repository.blob(&format!("{name}.incomplete"));
            self.complete(&partial, answer, hash.as_deref())?;
            fs::rename(&partial, &blob).with_context(|| unwritable(&blob))?;
        }
        repository.link(&name, self.commit, self.file)?;
        Ok(path)
    }

    /// Fills `path` with the whole file. What arrived is kept for the next run, unless it is wrong.
    fn complete(&self, path: &Path, answer: Answer, hash: Option<&str>) -> Result<()> {
        make_folder_of(path)?;
        // Without a hash, nothing shows that an earlier run's bytes are this file's.
        let mut options = File::options();
        let options = options.read(true).write(true).create(true);
        let file = options.truncate(hash.is_none()).open(path);
        let mut file = file.with_context(|| unwritable(path))?;
        let earlier = file.metadata()?.len();
        note(match earlier {
            0 => format!("downloading {}", self.title),
            _ => format!("downloading {}, from byte {earlier} on", self.title),
        });

        self.transfer(&mut file, path, Some(answer).filter(|_| earlier == 0))?;
        let mut fault = self.fault(&mut file, hash)?;
        if fault.is_some() && earlier > 0 {
            note("what an earlier run left is damaged; starting again");
            file.set_len(0).with_context(|| unwritable(path))?;
            self.transfer(&mut file, path, None)?;
            fault = self.fault(&mut file, hash)?;
        }
        if let Some(fault) = fault {
            drop(file);
            let _ = fs::remove_file(path);
            bail!(fault);
        }
        file.sync_all().with_context(|| unwritable(path))
    }

    /// Appends what `file` lacks.
    fn transfer(&self, file: &mut File, path: &Path, mut first: Option<Answer>) -> Result<()> {
        let (mut furthest, mut chunk) = (0, vec![0; CHUNK_BYTES]);
        retry(|| {
            let length = file.metadata().with_context(|| unwritable(path))?.len();
            furthest = furthest.max(length);
            let answer = (first.take()).map_or_else(|| self.client.get(&self.url, length), Ok)?;
            let range = answer.header("content-range").unwrap_or_default();
            let mut offset = match answer.status().as_u16() {
                // The server does not do ranges.
                200 => 0,
                206 if range.starts_with(&format!("bytes {length}-")) => length,
                // Nothing is left to send.
                416 if length > 0 => return Ok(()),
                _ => return Err(answer.refusal().into()),
            };
            (file.set_len(offset).and(file.seek(SeekFrom::Start(offset))))
                .with_context(|| unwritable(path))?;

            let body = answer.into_body();
            let total = offset.saturating_add(body.content_length().unwrap_or(0));
            let bar = progress("bytes", total as usize).with_position(offset);
            let mut body = bar.wrap_read(body.into_reader());
            loop {
                let count = body.read(&mut chunk).map_err(|error| {
                    let error = anyhow!("the transfer broke off at byte {offset}: {error}");
                    match offset > furthest {
                        true => Failure::Interrupted(error),
                        false => Failure::Transient(error, None),
                    }
                })?;
                if count == 0 {
                    return Ok(());
                }
                (file.write_all(&chunk[..count])).with_context(|| unwritable(path))?;
                offset += count as u64;
            }
        })
    }

    /// Why these bytes are not the file, if they are not.
    fn fault(&self, file: &mut File, hash: Option<&str>) -> Result<Option<String>> {
        file.rewind()?;
        let Some(hash) = hash else {
            // The login page of a hotel's network comes with status 200 too.
            let mut start = Vec::new();
            file.take(256).read_to_end(&mut start)?;
            let kind = files::extension(Path::new(self.file));
            let is_plausible = match &*kind {
                "safetensors" => start.get(8) == Some(&b'{'),
                _ => !start.trim_ascii_start().starts_with(b"<"),
            };
            return Ok((!is_plausible).then(|| format!("the answer is not a {kind} file")));
        };
        let (name, mut context) = if hash.len() == 64 {
            ("SHA-256", digest::Context::new(&digest::SHA256))
        } else {
            let mut context = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
            context.update(format!("blob {}\0", file.metadata()?.len()).as_bytes());
            ("Git SHA-1", context)
        };
        let mut chunk = vec![0; CHUNK_BYTES];
        while let count @ 1.. = file.read(&mut chunk)? {
            context.update(&chunk[..count]);
        }
        let found = context.finish();
        let found = String::from_iter(found.as_ref().iter().map(|it| format!("{it:02x}")));
        Ok((found != hash).then(|| {
            format!("the file does not have the {name} that the server gave for it, so try again")
        }))
    }
}
