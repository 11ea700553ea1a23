//! Named cases, and how one is run.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tripod::{Defect, Device};

use crate::check::{Check, Stop};
use crate::defects::Excuse;
use crate::rig::{Rig, Route};

/// One thing that every device must do.
#[derive(Clone)]
pub struct Case {
    name: String,
    group: &'static str,
    route: Route,
    broken_by: Option<Defect>,
    is_quick: bool,
    body: Arc<dyn Fn(&Rig) -> Check + Send + Sync>,
}

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the case may have failed"]
#[non_exhaustive]
pub enum Outcome {
    /// The device did what it must.
    Passed,
    /// It did not, in this way.
    Failed(String),
    /// The device has too low a limit, a missing capability or a known defect, which this names.
    Skipped(String),
}

impl Case {
    /// Its name, which starts with its group and a slash.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its group, such as `barriers`.
    pub fn group(&self) -> &str {
        self.group
    }

    /// Whether [`assert_conforms`](crate::assert_conforms) runs it. That leaves out only the repeats
    /// of tensor cases in `f16` and `bf16`, apart from a sample.
    pub fn is_quick(&self) -> bool {
        self.is_quick
    }

    /// Runs it. A panic in the backend is a failure, and so is a pass on a device that lists a
    /// defect which should have broken it.
    pub fn run(&self, device: &Device) -> Outcome {
        let body = || (self.body)(&Rig::new(device, self.route)?);
        let check = match catch_unwind(AssertUnwindSafe(body)) {
            Ok(check) => check,
            Err(panic) => return Outcome::Failed(format!("panicked: {}", message(&*panic))),
        };
        match (
            check,
            Excuse::find(device.info(), &self.name, self.broken_by),
        ) {
            (Ok(()), None) => Outcome::Passed,
            (Ok(()), Some(Excuse { name, .. })) => Outcome::Failed(format!(
                "passed unexpectedly, so the device should no longer list the defect `{name}` for it"
            )),
            (Err(stop), Some(excuse)) if excuse.covers(&stop) => Outcome::Skipped(excuse.message),
            (Err(Stop::Wrong(reason)), _) => Outcome::Failed(reason),
            (Err(Stop::Error(error)), _) => Outcome::Failed(error.to_string()),
            (Err(Stop::Skip(reason)), _) => Outcome::Skipped(reason),
        }
    }
}

pub(crate) fn message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted
        .or(panic.downcast_ref().copied())
        .unwrap_or("no message")
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Case").field(&self.name).finish()
    }
}

/// Collects the cases of one group.
pub(crate) struct Group {
    name: &'static str,
    cases: Vec<Case>,
}

impl Group {
    pub(crate) fn build(name: &'static str, add: fn(&mut Self)) -> Vec<Case> {
        let mut group = Self {
            name,
            cases: Vec::new(),
        };
        add(&mut group);
        group.cases
    }

    /// Adds a case once. It has no kernel from `kernels!`, or one route is enough for it.
    pub(crate) fn plain(
        &mut self,
        name: &str,
        body: impl Fn(&Rig) -> Check + Send + Sync + 'static,
    ) {
        self.push(name, Route::Built, None, Arc::new(body));
    }

    /// Says whether the case that was added last is [quick](Case::is_quick).
    #[cfg(feature = "tensor")]
    pub(crate) fn set_quick(&mut self, is_quick: bool) {
        if let Some(case) = self.cases.last_mut() {
            case.is_quick = is_quick;
        }
    }

    /// Adds a case once for each route that its kernels can take.
    pub(crate) fn kernel(
        &mut self,
        name: &str,
        body: impl Fn(&Rig) -> Check + Send + Sync + 'static,
    ) {
        self.kernel_unless(None, name, body);
    }

    /// The same, for a case that gives wrong values on a device with `defect`.
    pub(crate) fn kernel_unless(
        &mut self,
        defect: Option<Defect>,
        name: &str,
        body: impl Fn(&Rig) -> Check + Send + Sync + 'static,
    ) {
        let body = Arc::new(body);
        self.push(&format!("{name}.built"), Route::Built, defect, body.clone());
        self.push(&format!("{name}.source"), Route::Source, defect, body);
    }

    fn push(
        &mut self,
        name: &str,
        route: Route,
        broken_by: Option<Defect>,
        body: Arc<dyn Fn(&Rig) -> Check + Send + Sync>,
    ) {
        let (name, group) = (format!("{}/{name}", self.name), self.name);
        self.cases.push(Case {
            name,
            group,
            route,
            broken_by,
            is_quick: true,
            body,
        });
    }
}
