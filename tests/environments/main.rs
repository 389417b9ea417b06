//! `pi-run-code env`, through the binary, on a real Docker engine and on the Sprites stand-in.

/// Makes a test of each kind from each function of a `World`.
macro_rules! on_both {
    ($($test:ident in $image:literal),* $(,)?) => {
        $(mod $test {
            use crate::world::{Kind, World};

            #[test]
            fn docker() {
                super::$test(&World::new(Kind::Docker(concat!($image, ":test"))));
            }

            #[test]
            fn sprite() {
                super::$test(&World::new(Kind::Sprite));
            }
        })*
    };
}

mod bootstrap;
mod checkpoints;
mod ci;
mod copying;
mod local;
mod manage;
mod origin;
mod rpc_host;
mod running;
mod safeguards;
mod services;
mod transfer;
mod workers;
mod world;
