//! Variables, as `docker run --env-file` reads them.

use run_code_config::Machine;

/// A problem names its line, and quotes none of it, since any part may be a secret.
pub fn parse(bytes: &[u8], host: &Machine) -> Result<Vec<(String, String)>, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err("it is not text; save it as UTF-8".into());
    }
    let mut variables = Vec::new();
    for (index, line) in text.split('\n').enumerate() {
        let line = line.trim_end_matches('\r').trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, value) = line.split_once('=').map_or((line, None), |(name, value)| (name, Some(value)));
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(format!("line {} must be NAME=value, with no `export` and no space in the name", index + 1));
        }
        let from_host = || host.env.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str());
        variables.extend(value.or_else(from_host).map(|value| (name.to_owned(), value.to_owned())));
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_as_docker_does() {
        let host = Machine {
            env: vec![("NAMED".into(), "host".into()), ("EMPTY".into(), "host".into())],
            ..Machine::default()
        };
        let read = parse(b"# A=1\n\n \tQUOTED=\"a\" # b \nEMPTY=\nNAMED\nUNSET\nSUM=1=$NAMED", &host).unwrap();
        let expected = [("QUOTED", "\"a\" # b "), ("EMPTY", ""), ("NAMED", "host"), ("SUM", "1=$NAMED")];
        assert_eq!(read, expected.map(|(name, value)| (name.into(), value.into())));
    }

    #[test]
    fn a_bad_line_is_named_but_not_shown() {
        for line in ["export A=secret", "A =secret", "=secret", "my secret"] {
            let problem = parse(format!("B=1\n{line}").as_bytes(), &Machine::default()).unwrap_err();
            assert!(problem.contains("line 2") && !problem.contains("secret"), "{problem}");
        }
        for bytes in [&b"A=\xff"[..], b"A=\0", b"\xff\xfeA"] {
            assert!(parse(bytes, &Machine::default()).unwrap_err().contains("UTF-8"));
        }
    }

    #[test]
    fn every_way_of_saving_gives_the_same_values() {
        let mut random = fastrand::Rng::with_seed(11);
        let alphabet = ['a', ' ', '\t', '=', '#', '"', '\'', '$', '\\', 'é', '😀'];
        for _ in 0..200 {
            let mut value = || (0..random.usize(..8)).filter_map(|_| random.choice(alphabet)).collect::<String>();
            let variables: Vec<_> = (0..3).map(|number| (format!("V{number}"), value())).collect();
            for end in ["\n", "\r\n"] {
                let plain: String = variables.iter().map(|(name, value)| format!("{name}={value}{end}")).collect();
                let marked = format!("\u{feff}{plain}");
                let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
                for saved in [plain.as_bytes(), marked.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)] {
                    assert_eq!(parse(saved, &Machine::default()).unwrap(), variables);
                }
            }
        }
    }
}
