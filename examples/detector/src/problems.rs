//! Gathers what is wrong with the user's data, so that one run names all of it.

use anyhow::{Result, bail};
use tripod_examples::console::note;

#[derive(Default)]
pub struct Problems(Vec<String>);

impl Problems {
    pub fn add(&mut self, problem: String) {
        self.0.push(problem);
    }

    /// Fails if there are any. With `skip_bad` it only warns, and the bad entries are left out.
    pub fn report(self, skip_bad: bool) -> Result<()> {
        let count = match self.0.len() {
            0 => return Ok(()),
            1 => "1 problem".to_owned(),
            count => format!("{count} problems"),
        };
        let list = self.0.join("\n  ");
        if !skip_bad {
            bail!(
                "the data has {count}:\n  {list}\n\
                 Mend the data, or pass --skip-bad to go on without these entries."
            );
        }
        note(format!(
            "warning: leaving out the entries behind {count}:\n  {list}"
        ));
        Ok(())
    }
}
