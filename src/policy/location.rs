//! File paths and URLs, read only where every program would read them alike.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::text_set::TextSet;

/// A POSIX path with `.`, `..` and `//` resolved as text.
#[derive(Debug)]
pub(crate) struct FilePath {
    /// Where it starts: `/`, a drive or scheme such as `C:/`, or `./` for the working directory.
    anchor: String,
    /// How many `..` lead out of the anchor.
    climbs: usize,
    segments: Vec<String>,
}

impl FilePath {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.contains(['\\', '\0']) || text.starts_with('~') {
            return None;
        }
        let (anchor, rest) = match text.split_once('/') {
            Some((first, rest)) if first.is_empty() || first.ends_with(':') => (first, rest),
            _ => (".", text),
        };
        let mut path = Self { anchor: format!("{anchor}/"), climbs: 0, segments: Vec::new() };
        for segment in rest.split('/') {
            match segment {
                "" | "." => {}
                ".." => path.climbs += usize::from(path.segments.pop().is_none()),
                _ => path.segments.push(segment.into()),
            }
        }
        Some(path)
    }

    /// Reads a directory of the policy, in which `/..` is the root, as POSIX has it.
    pub(super) fn parse_directory(text: &str) -> Option<Self> {
        let directory = Self::parse(text)?;
        Some(if directory.anchor == "/" { Self { climbs: 0, ..directory } } else { directory })
    }

    /// The directory that its segments are below, such as `/` or `./../`.
    pub(crate) fn base(&self) -> String {
        self.anchor.clone() + &"../".repeat(self.climbs)
    }
}

impl std::fmt::Display for FilePath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.base(), self.segments.join("/"))
    }
}

/// The directories of a `path_within`.
#[derive(Debug)]
pub(crate) struct Directories {
    /// Each as a [`FilePath`] displays.
    pub(crate) paths: TextSet,
    /// The base that they all have, if they have the same.
    common_base: Option<String>,
}

impl Directories {
    pub(super) fn new(directories: &[FilePath]) -> Self {
        let first = directories.first().map(FilePath::base);
        let common_base = first.filter(|base| directories.iter().all(|it| it.base() == *base));
        Self { paths: directories.iter().map(FilePath::to_string).collect(), common_base }
    }

    /// Whether the path is at or below one of them. `None` if that depends on where the server
    /// runs, as it does for a directory with another base: `../app/secrets` is within `secrets`
    /// if the working directory is called `app`.
    pub(super) fn contain(&self, path: &FilePath) -> Option<bool> {
        let mut above = path.base();
        let is_comparable = self.common_base.as_ref() == Some(&above);
        let mut segments = path.segments.iter();
        while !self.paths.contains(&above) {
            let Some(segment) = segments.next() else { return is_comparable.then_some(false) };
            above += if above.ends_with('/') { "" } else { "/" };
            above += segment;
        }
        Some(true)
    }
}

/// The hosts of a `host_in`. One that starts with a dot stands for all its subdomains.
#[derive(Debug)]
pub(crate) struct Hosts(pub(crate) TextSet);

impl Hosts {
    /// Reads a host, or with `*.` before it its subdomains, as an entry of the set.
    pub(super) fn parse_entry(text: &str) -> Option<String> {
        match text.strip_prefix("*.") {
            Some(parent) => plain_host(parent).map(|host| format!(".{host}")),
            None => plain_host(text),
        }
    }

    pub(super) fn contain(&self, host: &str) -> bool {
        let mut parents = host.match_indices('.').filter_map(|(at, _)| host.get(at..));
        self.0.contains(host) || parents.any(|parent| self.0.contains(parent))
    }
}

/// The host of an http(s) URL, in lower case. `None` for whatever URL parsers disagree on.
pub(crate) fn url_host(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let is_http = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    if !is_http || url.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control()) {
        return None;
    }
    let authority = rest.split(['/', '?', '#']).next()?;
    let (host, port) =
        authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, ""));
    let is_port = port.is_empty() || !port.starts_with('+') && port.parse::<u16>().is_ok();
    plain_host(host).filter(|_| is_port)
}

/// A host that URL parsing would leave as it is, but for letter case and a trailing dot.
fn plain_host(text: &str) -> Option<String> {
    let host = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let last_label = host.rsplit('.').next()?;
    let is_plain = if let Some(address) = text.strip_prefix('[').and_then(|s| s.strip_suffix(']')) {
        // An IPv4 address inside an IPv6 one would slip past a list that names it.
        let parsed = address.parse::<Ipv6Addr>().ok().filter(|ip| ip.to_ipv4_mapped().is_none());
        parsed.is_some_and(|parsed| parsed.to_string().eq_ignore_ascii_case(address))
    } else if is_number(last_label) {
        host.parse::<Ipv4Addr>().is_ok()
    } else {
        let is_name_byte = |b: u8| b.is_ascii_alphanumeric() || b == b'-' || b == b'_';
        host.split('.').all(|label| !label.is_empty() && label.bytes().all(is_name_byte))
    };
    is_plain.then_some(host)
}

/// A last label like this makes URL parsers read the whole host as an IPv4 address.
fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|b| b.is_ascii_hexdigit()),
        None => label.bytes().all(|b| b.is_ascii_digit()),
    }
}
