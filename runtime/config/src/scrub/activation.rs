//! The files in which people keep variables for a virtual environment.

use run_code_policy::Profile;
use run_code_policy::variables::VariablePolicy;

/// Drops from a shell script each line that exports a secret. The rest is a program, and stays as it is.
pub fn exports(text: &str) -> String {
    let is_secret = |line: &str| {
        let setting =
            line.trim_start_matches([' ', '\t', '#']).strip_prefix("export ").and_then(|rest| rest.split_once('='));
        setting.is_some_and(|(name, value)| {
            let value = value.trim().trim_matches(['"', '\'']);
            !value.starts_with('$') && !VariablePolicy::default().passes(Profile::Workspace, name.trim(), value)
        })
    };
    // A branch of an `if` must not be left empty.
    text.split_inclusive('\n').map(|line| if is_secret(line) { ":\n" } else { line }).collect()
}

/// Drops the secrets among the variables of `conda env config vars`.
pub fn conda_state(text: &str) -> String {
    let Ok(mut state) = serde_json::from_str::<serde_json::Value>(text) else { return "{}".into() };
    let Some(variables) = state.get_mut("env_vars").and_then(|all| all.as_object_mut()) else { return text.into() };
    let count = variables.len();
    variables.retain(|name, value| {
        VariablePolicy::default().passes(Profile::Workspace, name, value.as_str().unwrap_or_default())
    });
    if variables.len() == count { text.into() } else { state.to_string() }
}
