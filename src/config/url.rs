//! The URLs in a config.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

/// An http(s) URL, cut into the parts that a host needs.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Url {
    pub(crate) is_https: bool,
    /// The host, and the port if one is written.
    pub(crate) authority: String,
    /// The host alone. An IPv6 address has no brackets here.
    pub(crate) host: String,
    pub(crate) port: u16,
    /// The path, which starts with a slash.
    pub(crate) path: String,
    pub(crate) query: Option<String>,
}

impl Url {
    /// The error says what is wrong, without quoting the URL, which may hold a secret.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let (is_https, rest) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            _ => return Err("must start with http:// or https://"),
        };
        if !rest.bytes().all(|b| b.is_ascii_graphic() && !b"\\\"#<>".contains(&b)) {
            return Err(
                "has a space, a fragment or another character that must be percent-encoded",
            );
        }
        let (rest, query) =
            rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query.into())));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if authority.contains('@') {
            return Err("has a user or a password, which belong in \"headers\"");
        }
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => {
                (host, port.parse().ok().filter(|port| *port > 0).ok_or("has no valid port")?)
            }
            None => (authority, if is_https { 443 } else { 80 }),
        };
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_valid = match ipv6 {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => {
                !host.is_empty()
                    && host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
            }
        };
        let (authority, host, path) =
            (authority.into(), ipv6.unwrap_or(host).into(), format!("/{path}"));
        is_valid
            .then_some(Self { is_https, authority, host, port, path, query })
            .ok_or("has no valid host")
    }

    pub(crate) fn origin(&self) -> String {
        format!("{}://{}", if self.is_https { "https" } else { "http" }, self.authority)
    }

    /// The origin as a browser writes it: in lower case, and without its scheme's own port.
    pub(crate) fn normal_origin(&self) -> String {
        let origin = self.origin().to_ascii_lowercase();
        origin.strip_suffix(if self.is_https { ":443" } else { ":80" }).unwrap_or(&origin).into()
    }

    /// Whether the host is known to be private without looking it up. A host that ends in a number
    /// is an address to every URL parser, so one in an unusual form, such as `0x7f.1`, counts too.
    pub(crate) fn is_private(&self) -> bool {
        if let Ok(address) = self.host.parse() {
            return !is_public_address(address);
        }
        let host = self.host.trim_end_matches('.').to_ascii_lowercase();
        let Some((_, last)) = host.rsplit_once('.') else { return true };
        ["localhost", "local", "internal"].contains(&last)
            || last.starts_with("0x")
            || last.bytes().all(|byte| byte.is_ascii_digit())
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

/// Whether an address is on the internet, and not in a range that IANA sets aside.
#[doc(hidden)]
pub fn is_public_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0 | 2, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address, which is where the packet goes.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => is_public_address(
                Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into(),
            ),
            [0x2001, 0..=0x1ff | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.path)?;
        self.query.iter().try_for_each(|query| write!(f, "?{query}"))
    }
}
