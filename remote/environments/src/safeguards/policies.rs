//! A Sprite's policies as the API writes them, and whether a change of them loosens anything.

pub use run_code_backends::sprite::NetworkRule as Rule;
use run_code_config::PolicyConfig;
use serde::{Deserialize, Serialize};

/// A part that is `None` is not set, or is not to be changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Policies {
    pub network: Option<Vec<Rule>>,
    pub privileges: Option<Privileges>,
    pub memory: Option<Memory>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Privileges {
    pub profile: String,
    pub devices: Vec<String>,
    pub no_new_privileges: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    pub limit_mb: u64,
    #[serde(default)]
    pub autoscale: bool,
}

fn denies(rule: &Rule) -> bool {
    rule.include.is_none() && rule.action.as_deref() == Some("deny")
}

impl From<&PolicyConfig> for Policies {
    fn from(config: &PolicyConfig) -> Self {
        let config = config.clone();
        Self {
            network: config.network.map(|network| {
                let rules = network.rules.into_iter();
                rules.map(|rule| Rule { domain: rule.domain, action: rule.action, include: rule.include }).collect()
            }),
            privileges: config.privileges.map(|given| Privileges {
                profile: given.profile.unwrap_or_default(),
                devices: given.devices.unwrap_or_default(),
                no_new_privileges: given.no_new_privileges.unwrap_or(false),
            }),
            memory: config
                .resources
                .and_then(|resources| resources.memory)
                .map(|given| Memory { limit_mb: given.limit_mb.into(), autoscale: given.autoscale.unwrap_or(false) }),
        }
    }
}

impl Policies {
    /// One line for each rule or setting.
    pub fn lines(&self) -> Vec<String> {
        let rules = self.network.as_deref().unwrap_or_default();
        let rule = |rule: &Rule| match (&rule.include, &rule.action, &rule.domain) {
            (Some(set), ..) => format!("network: include {set}"),
            (_, action, domain) => {
                format!("network: {} {}", action.as_deref().unwrap_or("?"), domain.as_deref().unwrap_or("?"))
            }
        };
        let mut lines: Vec<_> = rules.iter().map(rule).collect();
        lines.push(format!("network: {}", if rules.is_empty() { "unrestricted" } else { "all else is blocked" }));
        let Privileges { profile, devices, no_new_privileges } = self.privileges.clone().unwrap_or_default();
        lines.push(format!("privileges: profile {}", if profile.is_empty() { "not set" } else { &profile }));
        lines.extend(devices.iter().map(|device| format!("privileges: device {device}")));
        lines.extend(no_new_privileges.then(|| "privileges: no new privileges".into()));
        lines.push(match self.memory {
            Some(Memory { limit_mb, autoscale: true }) => format!("memory: {limit_mb} MB, scaled automatically"),
            Some(Memory { limit_mb, .. }) => format!("memory: {limit_mb} MB"),
            None => "memory: no limit set".into(),
        });
        lines
    }

    pub fn after(&self, update: &Self) -> Self {
        Self {
            network: update.network.clone().or_else(|| self.network.clone()),
            privileges: update.privileges.clone().or_else(|| self.privileges.clone()),
            memory: update.memory.or(self.memory),
        }
    }

    /// Lines led by `-` or `+`.
    pub fn difference(&self, update: &Self) -> Vec<String> {
        let (old, new) = (self.lines(), self.after(update).lines());
        let only_in = |sign: char, these: &[String], those: &[String]| -> Vec<String> {
            these.iter().filter(|line| !those.contains(line)).map(|line| format!("{sign} {line}")).collect()
        };
        [only_in('-', &old, &new), only_in('+', &new, &old)].concat()
    }

    /// Says whether `update` may allow something that is not allowed now. In doubt, it does.
    pub fn is_loosened_by(&self, update: &Self) -> bool {
        let network = update.network.as_deref().zip(self.network.as_deref()).is_some_and(|(new, old)| {
            let allows_more = new.iter().any(|rule| !denies(rule) && !old.contains(rule));
            let denies_less = old.iter().any(|rule| denies(rule) && !new.contains(rule));
            !old.is_empty() && (new.is_empty() || allows_more || denies_less)
        });
        let privileges = update.privileges.as_ref().is_some_and(|new| {
            let old = self.privileges.clone().unwrap_or_default();
            let rank = |profile: &str| ["minimal", "standard", "", "privileged"].iter().position(|&it| it == profile);
            let is_lower = rank(&new.profile).zip(rank(&old.profile)).is_some_and(|(new, old)| new < old);
            (new.profile != old.profile && !is_lower)
                || new.devices.iter().any(|device| !old.devices.contains(device))
                || (old.no_new_privileges && !new.no_new_privileges)
        });
        let is_more = |(new, old): (Memory, Memory)| new.limit_mb > old.limit_mb || (new.autoscale && !old.autoscale);
        network || privileges || update.memory.zip(self.memory).is_some_and(is_more)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The documented meaning: no rules allow all, and else the most specific rule decides.
    fn allows(rules: &[Rule], host: &str) -> bool {
        let specificity = |rule: &Rule| match rule.domain.as_deref()? {
            exact if exact == host => Some(usize::MAX),
            pattern => pattern.strip_prefix('*').filter(|suffix| host.ends_with(suffix)).map(str::len),
        };
        let best = rules.iter().filter_map(|rule| Some((specificity(rule)?, denies(rule)))).max();
        rules.is_empty() || best.is_some_and(|(_, is_denied)| !is_denied)
    }

    #[test]
    fn a_network_change_that_needs_no_confirmation_allows_no_new_host() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut rules = || -> Vec<Rule> {
            let rule = |random: &mut fastrand::Rng| Rule {
                domain: Some(["*", "*.test", "*.a.test", "a.test", "b.a.test"][random.usize(..5)].into()),
                action: Some(["allow", "deny"][random.usize(..2)].into()),
                include: None,
            };
            (0..random.usize(..4)).map(|_| rule(&mut random)).collect()
        };
        let of = |rules: &[Rule]| Policies { network: Some(rules.to_vec()), ..Policies::default() };
        let mut unconfirmed = 0;
        for _ in 0..20_000 {
            let (old, new) = (rules(), rules());
            if !old.is_empty() && !of(&old).is_loosened_by(&of(&new)) {
                unconfirmed += 1;
                for host in ["other", "x.test", "a.test", "x.a.test", "b.a.test"] {
                    assert!(allows(&old, host) || !allows(&new, host), "{host}: {old:?} to {new:?}");
                }
            }
        }
        assert!(unconfirmed > 500, "tightening must need no confirmation");
    }

    #[test]
    fn more_privileges_or_memory_loosen() {
        let of = |profile: &str, devices: &[&str], no_new_privileges, limit_mb, autoscale| Policies {
            network: None,
            privileges: Some(Privileges {
                profile: profile.into(),
                devices: devices.iter().map(|&device| device.into()).collect(),
                no_new_privileges,
            }),
            memory: Some(Memory { limit_mb, autoscale }),
        };
        let now = of("standard", &["null"], true, 1024, false);
        assert!(!now.is_loosened_by(&now));
        assert!(!now.is_loosened_by(&of("minimal", &[], true, 512, false)));
        assert!(now.is_loosened_by(&of("", &[], true, 512, false)));
        assert!(now.is_loosened_by(&of("privileged", &[], true, 512, false)));
        assert!(now.is_loosened_by(&of("minimal", &["fuse"], true, 512, false)));
        assert!(now.is_loosened_by(&of("minimal", &[], false, 512, false)));
        assert!(now.is_loosened_by(&of("minimal", &[], true, 2048, false)));
        assert!(now.is_loosened_by(&of("minimal", &[], true, 512, true)));
    }
}
