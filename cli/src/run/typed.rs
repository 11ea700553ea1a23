//! Values typed on the command line: `1024`, `[1, 2, 3]` or `n=1024,scale=0.5`.

use anyhow::{Context as _, Result, bail, ensure};
use tripod_compiler::diagnostic::choices;
use tripod_compiler::layout::Layout;
use tripod_npy::Number;

use super::packing::Packing;

/// Numbers in order, or the numbers of each member of a struct.
#[derive(Clone, Default)]
pub struct Typed {
    unnamed: Vec<Number>,
    named: Vec<(String, Vec<Number>)>,
}

impl Typed {
    /// Brackets mean nothing, since the binding's type gives the shape.
    pub fn parse(text: &str) -> Result<Self> {
        let is_gap = |c: char| c.is_whitespace() || ",()[]{}\"'".contains(c);
        let spaced = text.replace([':', '='], " = ");
        let mut words = spaced.split(is_gap).filter(|it| !it.is_empty()).peekable();
        let mut typed = Self::default();
        while let Some(word) = words.next() {
            match (words.next_if_eq(&"="), typed.named.last_mut()) {
                (Some(_), _) => typed.named.push((word.to_owned(), Vec::new())),
                (None, Some((_, numbers))) => numbers.push(word.parse()?),
                (None, None) => typed.unnamed.push(word.parse()?),
            }
        }
        ensure!(
            typed.named.is_empty() || typed.unnamed.is_empty(),
            "name all the members, or none"
        );
        Ok(typed)
    }

    /// Its numbers, in the order that `layout` has them.
    pub fn numbers(&self, layout: &Layout) -> Result<Vec<Number>> {
        let members = match layout {
            _ if self.named.is_empty() => return Ok(self.unnamed.clone()),
            Layout::Struct { members, .. } => members,
            _ => bail!("{layout} has no members to name"),
        };
        let names = || members.iter().map(|member| member.name.as_str());
        for (name, _) in &self.named {
            ensure!(
                names().any(|known| known == name),
                "{layout} has no member `{name}`; {}",
                choices(name, names())
            );
        }
        let mut all = Vec::new();
        for member in members {
            let name = &member.name;
            let mut given = self.named.iter().filter(|it| it.0 == *name);
            let (_, numbers) = given
                .next()
                .with_context(|| format!("member `{name}` is missing"))?;
            ensure!(given.next().is_none(), "member `{name}` is given twice");
            Packing::with_numbers(&member.layout, numbers.len())
                .and_then(|packing| packing.pack(numbers.iter().copied()))
                .with_context(|| format!("member `{name}`"))?;
            all.extend(numbers);
        }
        Ok(all)
    }
}
