//! Numbers as spreadsheets write them.

/// What may stand between groups of three digits. The letters are DOS's and the Mac's no-break space, as Windows-1252.
const GROUP_SEPARATORS: [char; 7] = [' ', '\u{a0}', '\u{202f}', '\'', '’', 'ÿ', 'Ê'];

/// The mark before a number's fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Decimal {
    /// The cell's value, which may be infinite or NaN.
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let (mark, other) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        if let Ok(value) = cell.parse()
            && !cell.contains(other)
        {
            return Some(value);
        }
        if let Some(truth) = ["false", "true"].iter().position(is(cell)) {
            return Some(truth as f64);
        }
        let (sign, size) = match cell.strip_prefix(['-', '−']) {
            Some(size) => ("-", size),
            None => ("+", cell.strip_prefix('+').unwrap_or(cell)),
        };
        let (whole, fraction) = size.split_once(mark).unwrap_or((size, "0"));
        let groups =
            Vec::from_iter(whole.split(|it| it == other || GROUP_SEPARATORS.contains(&it)));
        let is_grouped = match &groups[..] {
            [first, rest @ ..] if !rest.is_empty() => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && rest.iter().all(|group| group.len() == 3)
            }
            _ => !whole.is_empty() || size.starts_with(mark),
        };
        let plain = format!("{sign}{}.{fraction}", groups.concat());
        match size.contains(mark) || groups.len() > 1 {
            true => plain
                .parse()
                .ok()
                .filter(|_| is_grouped && !fraction.is_empty()),
            false => format!("{sign}{size}").parse().ok(),
        }
    }
}

/// The cell's value with one decimal mark or the other.
pub(super) fn number(cell: &str) -> Option<f64> {
    (Decimal::Point.parse(cell)).or_else(|| Decimal::Comma.parse(cell))
}

pub(super) fn is_number(cell: &str) -> bool {
    number(cell).is_some()
}

/// Whether the cell says that it has no value.
pub(super) fn is_missing(cell: &str) -> bool {
    let marks = ["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"];
    marks.iter().any(is(cell))
}

/// Tests words for being `cell`, whatever their case.
pub(super) fn is(cell: &str) -> impl Fn(&&str) -> bool {
    move |word| word.eq_ignore_ascii_case(cell)
}
