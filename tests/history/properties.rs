//! Random sequences of operations. `SEEDS=FROM..TO` tries others.

use fastrand::Rng;
use kit::kernel::Kernel;
use kit::project::{Finished, Project};
use kit::server::Server;
use serde_json::{Value, json};

use crate::operations::{Through, fill, program, random_operations};
use crate::support::{Undoable, unprivileged};

fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("SEEDS").unwrap_or("0..25".into());
    range.split_once("..").map(|(from, to)| from.parse().unwrap()..to.parse().unwrap()).unwrap()
}

/// Runs the operations in the sandbox, and gives the result of each.
fn operate(server: &mut Server, through: Through, operations: &Value) -> Value {
    let program = program(through, operations);
    let run = server.run(&match through {
        Through::Fs => program,
        Through::Commands => {
            format!("console.log((await $({{ quiet: true }})`python3 -c ${{{}}}`).stdout)", json!(program))
        }
    });
    serde_json::from_str(run.assert_ok().text().lines().next().unwrap()).unwrap_or_else(|_| panic!("{}", run.text()))
}

fn empty(project: &Project) {
    project.outside(" chmod -R u+rwx .; find . -mindepth 1 -delete");
}

/// Makes three runs, takes them back one by one, brings them back, and takes them back again.
fn every_state_comes_back(kernel: Kernel, through: Through) {
    let project = Project::new().on_kernel(kernel);
    let mut server = Server::start(&project, &[]);
    for seed in seeds() {
        fill(&project, seed);
        let (mut random, mut runs, mut context) = (Rng::with_seed(seed), Vec::new(), format!("seed {seed}"));
        for _ in 0..3 {
            let (before, operations, known) =
                (project.tree(), random_operations(&mut random, seed, through, 30), project.history().len());
            let results = operate(&mut server, through, &operations);
            let pairs = operations.as_array().unwrap().iter().zip(results.as_array().unwrap());
            context += &format!(
                "\nrun: {}",
                Value::from_iter(pairs.filter(|(_, result)| **result == 0).map(|(each, _)| each.clone()))
            );
            let history = project.history();
            if history.len() == known {
                before.without_times().assert_same(&project.tree().without_times(), &context);
                break;
            }
            runs.push((history[0]["id"].clone(), before, project.tree()));
        }
        let mut undo = |id: &Value, expected: &kit::tree::Tree, step: &str| {
            server.request(1, "undo", json!({ "id": id }));
            let answer = server.response();
            assert_eq!(answer["result"]["lost"], json!([]), "{step}: {answer}\n{context}");
            expected.assert_same(&project.tree(), &format!("{step} of {id}, {context}"));
            answer["result"]["id"].clone()
        };
        let undos = Vec::from_iter(runs.iter().rev().map(|(id, before, _)| undo(id, before, "undo")));
        undos.iter().rev().zip(&runs).for_each(|(id, (.., after))| _ = undo(id, after, "redo"));
        runs.iter().rev().for_each(|(id, before, _)| _ = undo(id, before, "second undo"));
        empty(&project);
    }
}

fn each_operation_ends_as_it_does_outside(kernel: Kernel, through: Through) {
    let (inside, outside) = (Project::new().on_kernel(kernel), Project::new());
    let (mut server, mut successes) = (Server::start(&inside, &[]), 0);
    for seed in seeds() {
        [&inside, &outside].into_iter().for_each(|project| fill(project, seed));
        let operations = random_operations(&mut Rng::with_seed(1000 + seed), seed, through, 150);
        let [interpreter, flag] = if matches!(through, Through::Fs) { ["node", "-e"] } else { ["python3", "-c"] };
        let bare =
            unprivileged(interpreter).args([flag, &program(through, &operations)]).current_dir(outside.dir()).output();
        let bare = Finished::from(bare.unwrap());
        let expected: Value = serde_json::from_str(&bare.stdout).unwrap_or_else(|_| panic!("{bare:?}"));
        let results = operate(&mut server, through, &operations);
        for (index, operation) in operations.as_array().unwrap().iter().enumerate() {
            assert_eq!(
                results[index],
                expected[index],
                "seed {seed}: {operation}, after {}",
                Value::from_iter(
                    (0..index).filter(|earlier| results[earlier] == 0).map(|earlier| operations[earlier].clone())
                )
            );
            successes += usize::from(results[index] == 0);
        }
        outside.tree().without_times().assert_same(&inside.tree().without_times(), &format!("seed {seed}"));
        [&inside, &outside].into_iter().for_each(empty);
    }
    assert!(successes > 10 * seeds().count(), "only {successes} operations worked");
}

macro_rules! cases {
    ($($name:ident: $property:ident, $kernel:ident, $through:ident;)*) => {$(
        #[test]
        fn $name() {
            $property(Kernel::$kernel, Through::$through);
        }
    )*};
}

cases! {
    undo_restores_what_fs_did: every_state_comes_back, THIS, Fs;
    undo_restores_what_commands_did: every_state_comes_back, THIS, Commands;
    undo_restores_what_commands_did_without_namespaces: every_state_comes_back, WITHOUT_NAMESPACES, Commands;
    undo_restores_what_fs_did_without_a_listener: every_state_comes_back, WITHOUT_LISTENER, Fs;
    undo_restores_what_commands_did_without_a_listener: every_state_comes_back, WITHOUT_LISTENER, Commands;
    fs_behaves_as_on_node: each_operation_ends_as_it_does_outside, THIS, Fs;
    commands_behave_as_outside: each_operation_ends_as_it_does_outside, THIS, Commands;
    commands_behave_as_outside_without_namespaces: each_operation_ends_as_it_does_outside, WITHOUT_NAMESPACES, Commands;
    commands_behave_as_outside_with_an_old_landlock: each_operation_ends_as_it_does_outside, DEBIAN_12, Commands;
}
