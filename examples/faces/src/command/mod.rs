//! The `faces` command.

mod drawing;
mod finder;
mod known;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Parser};
use tripod_examples::{console, program};

use drawing::Drawings;
use finder::{Face, Finder, FinderArgs};
use known::Known;
use report::{Encoded, Matched, Report};

/// Finds faces in photos and tells who they are, with dlib's models and without dlib
#[derive(Parser)]
#[command(name = "faces", version)]
enum Command {
    /// Prints the box, landmarks and 128-number encoding of every face, as JSON
    Encode {
        #[command(flatten)]
        photos: Photos,
    },
    /// Names every face, or calls it unknown
    Match {
        /// A folder with NAME.jpg, or a folder NAME of pictures, for each person
        known_dir: PathBuf,
        #[command(flatten)]
        photos: Photos,
        /// The greatest distance between two encodings of one person. Lower is stricter
        #[arg(long, default_value_t = 0.6, value_parser = tolerance)]
        tolerance: f32,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
struct Photos {
    /// JPEG, PNG, WebP, BMP, TIFF or GIF files
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    #[command(flatten)]
    finder: FinderArgs,
    /// Save each photo in this folder too, with its faces marked
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
}

fn tolerance(text: &str) -> Result<f32, &'static str> {
    let distance = text.parse().ok().filter(|it| (0.0..f32::MAX).contains(it));
    distance.ok_or("it must be a number of 0 or more, such as 0.6")
}

/// Runs the program on this process's arguments. It opens its device with `options`.
pub fn main(options: tripod::Options) -> ExitCode {
    program::main(options, |command, context| match command {
        Command::Encode { photos } => {
            let finder = Finder::open(&photos.finder, context)?;
            let reports = photos.report(&finder, Encoded::new, |_| String::new())?;
            console::print(report::json(&reports)?)?;
            photos.check_complete(&reports)
        }
        Command::Match {
            known_dir,
            photos,
            tolerance,
            json,
        } => {
            let finder = Finder::open(&photos.finder, context)?;
            let known = Known::load(&known_dir, &finder)?;
            let identify = |face: &Face| Matched::new(face, &known, tolerance);
            let reports = photos.report(&finder, identify, |it| it.label().to_owned())?;
            match json {
                true => console::print(report::json(&reports)?)?,
                false => report::lines(&reports).try_for_each(console::print)?,
            }
            photos.check_complete(&reports)
        }
    })
}

impl Photos {
    /// Describes and draws each photo's faces. One that cannot be read or drawn does not stop the rest.
    fn report<T>(
        &self,
        finder: &Finder,
        describe: impl Fn(&Face) -> T,
        label: impl Fn(&T) -> String,
    ) -> Result<Vec<Report<T>>> {
        let mut drawings = self.draw.as_deref().map(Drawings::new).transpose()?;
        let mut reports = Vec::new();
        finder.for_each(&self.images, |path, photo, faces| {
            let described: Vec<T> = faces.iter().map(&describe).collect();
            let labelled = faces.iter().zip(described.iter().map(&label));
            if let Some(Err(error)) = drawings.as_mut().map(|it| it.save(path, photo, labelled)) {
                finder.note(&format!("error: {error:#}"));
                return Ok(());
            }
            reports.push(Report::new(path, described));
            Ok(())
        })?;
        Ok(reports)
    }

    fn check_complete<T>(&self, reports: &[Report<T>]) -> Result<()> {
        let (all, failed) = (self.images.len(), self.images.len() - reports.len());
        ensure!(failed == 0, "the results lack {failed} of {all} photos");
        Ok(())
    }
}
