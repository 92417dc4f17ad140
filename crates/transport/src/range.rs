//! The elements that an encoded range stands for. Octave computes them with fused or extended
//! arithmetic on some processors, and Rust never does.

/// Fills `elements`, which must be as many as the range has.
pub fn fill_range(base: f64, step: f64, limit: f64, elements: &mut [f64]) {
    for (k, element) in elements.iter_mut().enumerate() {
        // Adding 0 would lose the sign of -0.
        *element = if k == 0 { base } else { base + k as f64 * step };
    }
    if let [_, .., last] = elements
        && (step > 0.0 && *last >= limit || step < 0.0 && *last <= limit)
    {
        *last = limit;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_is_rounded_and_the_last_element_stops_at_the_limit() {
        let mut elements = [0.0; 7];
        fill_range(-0.3, 0.1, 0.3, &mut elements);
        assert_eq!((elements[3], elements[6]), (2f64.powi(-54), 0.3));
        assert_ne!(elements[3], 3f64.mul_add(0.1, -0.3));
        fill_range(-0.0, -0.1, -0.65, &mut elements);
        assert!(elements[0].is_sign_negative() && elements[6] == -0.6000000000000001);
    }
}
