//! For `#[serde(with)]`: a histogram's integers travel in few bytes, because most are small or 0.
//!
//! Each integer is written seven bits at a time, with its sign in the lowest bit. A 0 is followed by
//! the number of further zeros.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::zeroed;

struct Bytes(Vec<u8>);

impl Bytes {
    #[inline(always)]
    fn push(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&self.0)
    }
}

#[inline(always)]
fn next(bytes: &mut std::slice::Iter<'_, u8>) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.next()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some(number)
}

pub(crate) fn serialize<S: Serializer>(words: &[i64], to: S) -> Result<S::Ok, S::Error> {
    let (mut bytes, mut rest) = (Bytes(Vec::with_capacity(words.len())), words);
    while let Some(&word) = rest.split_off_first() {
        bytes.push((word << 1 ^ word >> 63) as u64);
        if word == 0 {
            let zeros = rest.iter().take_while(|&&word| word == 0).count();
            bytes.push(zeros as u64);
            rest = &rest[zeros..];
        }
    }
    (words.len(), bytes).serialize(to)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<i64>, D::Error> {
    let (length, bytes) = <(usize, &[u8])>::deserialize(from)?;
    let (mut words, mut bytes) = (zeroed(length).map_err(Error::custom)?, bytes.iter());
    let (mut at, mut read) =
        (0, || next(&mut bytes).ok_or_else(|| Error::custom("sums are missing")));
    while let Some(word) = words.get_mut(at) {
        let number = read()?;
        *word = (number >> 1) as i64 ^ -((number & 1) as i64);
        at = (at + 1).saturating_add(if number == 0 { read()? as usize } else { 0 });
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use crate::message::{decode, encode};
    use crate::passes::HistogramSums;

    #[test]
    fn any_integers_come_back_and_zeros_take_no_room() {
        let mut words = vec![0, 0, 1, -1, 63, 64, -65, 0, i64::MAX, i64::MIN, 0, 1 << 40];
        words.resize(100_000, 0);
        let sums = HistogramSums { words, ..HistogramSums::default() };
        let message = encode(&sums).unwrap();
        assert!(message.len() < 120);
        assert_eq!(decode::<HistogramSums>(&message).unwrap(), sums);
    }
}
