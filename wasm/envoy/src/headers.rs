//! A header map, read where Envoy has put it. The SDK would copy every name and value, and its
//! string getters panic on a header that is not UTF-8.
#![allow(unsafe_code, reason = "the SDK does not give out the map as it comes")]

use proxy_wasm::types::MapType;

#[link(wasm_import_module = "env")]
unsafe extern "C" {
    fn proxy_get_header_map_pairs(map: MapType, bytes: *mut *mut u8, length: *mut usize) -> u32;
}

/// The number of headers, the lengths of each name and value, and then those, each ended by a
/// zero byte. Numbers are 32-bit little-endian.
pub(crate) struct Headers(Vec<u8>);

impl Headers {
    pub(crate) fn of(map: MapType) -> Self {
        let (mut bytes, mut length) = (std::ptr::null_mut(), 0);
        // SAFETY: the host writes one pointer and one integer.
        let status = unsafe { proxy_get_header_map_pairs(map, &raw mut bytes, &raw mut length) };
        if status != 0 || bytes.is_null() {
            return Self(Vec::new());
        }
        // SAFETY: the host has filled these bytes, which it got from the SDK's allocation of exactly
        // that many, and has no more use for them.
        Self(unsafe { Vec::from_raw_parts(bytes, length, length) })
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
}

fn take_number(rest: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize)
}
