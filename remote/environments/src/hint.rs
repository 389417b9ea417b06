//! Words what the user can do for the front in use. Only the command line has flags to pass.

use run_code_policy::Front;

#[derive(Clone, Copy, Debug)]
pub enum Hint {
    Confirm,
    LeaveEnvironment,
    MakeEnvironment,
    NameImage,
    PullTask,
    SelectEnvironment,
    SendWorkingTree,
    Undo,
    UseDocker,
}

impl Hint {
    /// Gives a sentence with no full stop, or the start of a command.
    pub fn words(self, front: Front) -> &'static str {
        match (self, front) {
            (Self::Confirm, Front::CommandLine) => "This needs a person's confirmation, which is --yes in a terminal",
            (Self::Confirm, _) => "This needs a person's confirmation",
            (Self::LeaveEnvironment, Front::Pi) => "Only the user can choose that, with /sprite local",
            (Self::LeaveEnvironment, _) => "Only the user can choose that, by starting again on the local back end",
            (Self::MakeEnvironment, Front::CommandLine) => {
                "Make an environment with pi-run-code env create NAME, and select it with --container NAME"
            }
            (Self::MakeEnvironment, Front::Pi) => {
                "Make an environment with /sprite new NAME, or with pi-run-code env create NAME and then /sprite use NAME"
            }
            (Self::MakeEnvironment, _) => {
                "Make an environment with sprite_manage, or with pi-run-code env create NAME and then \"container\" in \
                 \"backend\" of pi-run-code.json"
            }
            (Self::NameImage, Front::CommandLine) => {
                r#"Pass --image NAME, or set "image" or "dockerfile" in "backend" of pi-run-code.json"#
            }
            (Self::NameImage, Front::Pi) => {
                r#"Run /docker IMAGE, or set "image" or "dockerfile" in "backend" of pi-run-code.json"#
            }
            (Self::NameImage, _) => r#"Set "image" or "dockerfile" in "backend" of pi-run-code.json"#,
            (Self::PullTask, Front::Pi) => "/sprite-workers pull",
            (Self::PullTask, _) => "pi-run-code env workers pull",
            (Self::Undo, Front::Pi) => "/run-code undo",
            (Self::Undo, _) => "pi-run-code undo",
            (Self::SelectEnvironment, Front::CommandLine) => {
                "Name one, or pass --sprite NAME; pi-run-code env create NAME makes one"
            }
            (Self::SelectEnvironment, Front::Pi) => {
                r#"Run /sprite use NAME or /sprite new NAME, or set "sprite" in .pi/sprites.json"#
            }
            (Self::SelectEnvironment, _) => {
                r#"Use sprite_manage, or set "sprite" in .pi/sprites.json; pi-run-code env create NAME makes one"#
            }
            (Self::SendWorkingTree, Front::CommandLine) => "To use your working tree, pass --local",
            (Self::SendWorkingTree, Front::Pi) => {
                r#"To use the working tree, give the tool "local": true, or add the option "--local" to the slash command"#
            }
            (Self::SendWorkingTree, _) => r#"To use the working tree, give the tool "local": true"#,
            (Self::UseDocker, Front::CommandLine) => {
                r#"For Docker, pass --backend docker, or put "backend": "docker" in pi-run-code.json"#
            }
            (Self::UseDocker, _) => r#"For Docker, put "backend": "docker" in pi-run-code.json"#,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Hint::*;
    use super::*;

    #[test]
    fn only_the_command_line_is_told_to_pass_a_flag() {
        for hint in
            [Confirm, LeaveEnvironment, MakeEnvironment, NameImage, SelectEnvironment, SendWorkingTree, UseDocker]
        {
            for front in [Front::Pi, Front::Mcp, Front::Library] {
                assert!(!hint.words(front).contains(" --"), "{hint:?} for {front:?}");
            }
        }
    }
}
