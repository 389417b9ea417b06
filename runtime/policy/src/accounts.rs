//! Parses the machine's list of accounts. `getpwuid` would open a socket or load a library, which a jail refuses.

pub const FILE: &str = "/etc/passwd";

pub struct Account<'t> {
    pub name: &'t str,
    pub uid: u32,
    pub home: &'t str,
    pub shell: &'t str,
}

/// Lists the accounts in the text of [`FILE`], and skips any other line.
pub fn listed(text: &str) -> impl Iterator<Item = Account<'_>> {
    text.lines().filter_map(|line| {
        let [name, _, uid, _, _, home, shell] = Vec::from_iter(line.splitn(7, ':'))[..] else { return None };
        Some(Account { name, uid: uid.parse().ok()?, home, shell })
    })
}
