//! Which `.version` and `.target` a driver accepts for a GPU.

use std::fmt;

use super::LoadError;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[derive(Clone, Copy)]
pub struct Header {
    pub version: Version,
    pub target: u32,
    /// The target has an `a` suffix, so it runs on that architecture alone.
    pub exact: bool,
}

impl Header {
    /// `driver` is what `cuDriverGetVersion` returns, and `sm` the GPU's architecture.
    pub fn check(self, driver: u32, sm: u32) -> Result<(), LoadError> {
        let Self {
            version, target, ..
        } = self;
        let maximum = max_version(driver);
        if version > maximum {
            return Err(LoadError::VersionTooNew { version, maximum });
        }
        let minimum = match min_version(target) {
            Some(minimum) if self.exact && minimum < Version(8, 0) => Version(8, 0),
            Some(minimum) => minimum,
            None => return Err(LoadError::UnknownTarget { target }),
        };
        if version < minimum {
            return Err(LoadError::VersionTooOld { target, minimum });
        }
        if target > sm || (self.exact && target != sm) {
            return Err(LoadError::WrongTarget { target, sm });
        }
        let oldest_gpu = match driver {
            ..11_050 => 30,
            11_050..13_010 => 50,
            _ => 75,
        };
        if sm < oldest_gpu || min_version(sm).is_none_or(|minimum| minimum > maximum) {
            return Err(LoadError::UnknownGpu { sm });
        }
        Ok(())
    }
}

/// The PTX version that introduced an architecture.
pub fn min_version(sm: u32) -> Option<Version> {
    Some(match sm {
        30 => Version(3, 0),
        35 => Version(3, 1),
        32 | 50 => Version(4, 0),
        37 | 52 => Version(4, 1),
        53 => Version(4, 2),
        60..=62 => Version(5, 0),
        70 => Version(6, 0),
        72 => Version(6, 1),
        75 => Version(6, 3),
        80 => Version(7, 0),
        86 => Version(7, 1),
        87 => Version(7, 4),
        89 | 90 => Version(7, 8),
        100 | 101 => Version(8, 6),
        120 => Version(8, 7),
        103 | 121 => Version(8, 8),
        88 | 110 => Version(9, 0),
        107 => Version(9, 4),
        _ => return None,
    })
}

fn max_version(driver: u32) -> Version {
    match (driver / 1000, driver % 1000 / 10) {
        (..=8, _) => Version(5, 0),
        (10, minor) => Version(6, minor + 3),
        (9, minor) => Version(6, minor),
        (12, minor @ 6..) => Version(8, minor - 1),
        (major, minor) => Version(major - 4, minor),
    }
}
