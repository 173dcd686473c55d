//! A replica's copies of what it has used lately, within a bound.

use std::collections::HashMap;

/// Values with their weights, by key.
pub type Generation<T> = HashMap<String, (T, usize)>;

/// When the young generation is full, the old one goes.
pub struct Recent<T> {
    young: Generation<T>,
    old: Generation<T>,
    young_weight: usize,
    most_weight: usize,
}

impl<T: Clone> Recent<T> {
    pub fn new(most_weight: usize) -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), young_weight: 0, most_weight }
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.young.get(key).or_else(|| self.old.get(key)).map(|(value, _)| value.clone())
    }

    pub fn remove(&mut self, key: &str) {
        self.old.remove(key);
        self.young_weight -= self.young.remove(key).map_or(0, |(_, weight)| weight);
    }

    /// Gives what has gone to make room.
    pub fn put(&mut self, key: String, value: T, weight: usize) -> Generation<T> {
        let mut evicted = Generation::new();
        self.remove(&key);
        if self.young_weight + weight > self.most_weight / 2 {
            evicted = std::mem::replace(&mut self.old, std::mem::take(&mut self.young));
            self.young_weight = 0;
        }
        self.young_weight += weight;
        self.young.insert(key, (value, weight));
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_used_stays_and_the_rest_goes() {
        let mut recent = Recent::new(10);
        for number in 0..100 {
            recent.put(number.to_string(), number, 1);
            recent.put("used".into(), 0, 2);
        }
        assert_eq!(
            (recent.get("used"), recent.get("99"), recent.get("80")),
            (Some(0), Some(99), None)
        );
    }
}
