//! Bytes that wait for the rest of their message.
//!
//! They are kept in blocks. Many buffers that each moved as they grew would leave holes of twice
//! the cap on held bytes, and a Worker has little more memory than that.

const BLOCK_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Held {
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
}

impl Held {
    pub(super) fn push(&mut self, mut bytes: &[u8]) {
        while let Some(filling) = bytes.split_off(..BLOCK_BYTES - self.last.len()) {
            self.last.reserve_exact(filling.len());
            self.last.extend_from_slice(filling);
            self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(BLOCK_BYTES)));
        }
        self.last.extend_from_slice(bytes);
    }

    pub(super) fn len(&self) -> usize {
        self.full.len() * BLOCK_BYTES + self.last.len()
    }

    pub(super) fn first(&self) -> Option<u8> {
        self.full.first().unwrap_or(&self.last).first().copied()
    }

    pub(super) fn take(&mut self) -> Vec<u8> {
        let Self { mut full, last } = std::mem::take(self);
        if full.is_empty() {
            return last;
        }
        full.push(last);
        full.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_whole_however_they_were_cut() {
        let bytes = Vec::from_iter((1..=251).cycle().take(3 * BLOCK_BYTES));
        for size in [1_000, BLOCK_BYTES - 1, BLOCK_BYTES, 2 * BLOCK_BYTES + 1] {
            let mut held = Held::default();
            bytes.chunks(size).for_each(|chunk| held.push(chunk));
            assert_eq!((held.len(), held.first()), (bytes.len(), Some(1)));
            assert!(held.take() == bytes && held.len() == 0);
        }
    }
}
