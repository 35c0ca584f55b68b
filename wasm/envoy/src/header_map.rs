//! A header map in proxy-wasm's own encoding, read in place. Nothing in it need be UTF-8.

/// The number of headers, the lengths of each name and value, and then those, each ended by a
/// zero byte. Numbers are 32-bit little-endian.
pub(crate) struct HeaderMap(Vec<u8>);

impl HeaderMap {
    pub(crate) fn new(encoded: Vec<u8>) -> Self {
        Self(encoded)
    }

    pub(crate) fn encode(headers: &[(&str, &str)]) -> Vec<u8> {
        let fields = || headers.iter().flat_map(|(name, value)| [name, value]);
        let numbers = [headers.len()].into_iter().chain(fields().map(|field| field.len()));
        let mut encoded: Vec<_> = numbers.flat_map(|it| (it as u32).to_le_bytes()).collect();
        fields().for_each(|field| encoded.extend(field.bytes().chain([0])));
        encoded
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = self.0.as_slice();
        let table =
            take_number(&mut rest).and_then(|count| rest.split_off(..count.checked_mul(8)?));
        let mut lengths = table.unwrap_or_default();
        let mut next = move || {
            let field = rest.split_off(..take_number(&mut lengths)?)?;
            rest.split_off_first().and(Some(field))
        };
        std::iter::from_fn(move || Some((next()?, next()?)))
    }

    pub(crate) fn get(&self, wanted: &str) -> &[u8] {
        self.iter().find(|(name, _)| *name == wanted.as_bytes()).map_or(b"", |(_, value)| value)
    }

    /// The value of a header that holds a number, such as `:status`.
    pub(crate) fn number<T: std::str::FromStr>(&self, wanted: &str) -> Option<T> {
        str::from_utf8(self.get(wanted)).ok()?.parse().ok()
    }
}

fn take_number(rest: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize)
}
