//! The engines that can serve `rand` and `randn`.

use parhive_octave_api::Engine;

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    struct EngineWords {
        words: [u32; 12],
    }

    extern "Rust" {
        /// False if the generator's `state` has no engine at its end.
        fn read_engine(state: &[f64], into: &mut EngineWords) -> bool;
        fn fill_uniform(engine: &mut EngineWords, numbers: &mut [f64]);
    }
}

pub fn read_engine(state: &[f64], into: &mut ffi::EngineWords) -> bool {
    Engine::at_end_of(state).map(|engine| into.words = engine.to_words()).is_some()
}

pub fn fill_uniform(stored: &mut ffi::EngineWords, numbers: &mut [f64]) {
    if let Some(mut engine) = Engine::from_words(stored.words) {
        engine.fill(numbers);
        stored.words = engine.to_words();
    }
}
