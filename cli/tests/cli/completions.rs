//! The completion scripts, and `--version`.

use crate::harness::{assert_says, tripod};

#[test]
fn the_version_is_the_package_s() {
    let wanted = concat!("tripod ", env!("CARGO_PKG_VERSION"));
    assert_eq!(tripod("--version").succeeds().stdout.trim_end(), wanted);
}

#[test]
fn each_shell_gets_a_script_without_hidden_commands() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = tripod(&format!("completions {shell}")).succeeds().stdout;
        assert_says(&script, &["conformance", "from-source"]);
        assert!(!script.contains("examine"), "{shell}");
    }
    tripod("completions csh").ends(2, &["bash, elvish, fish"]);
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_flags_and_values() {
    use crate::harness::{Ran, TRIPOD};

    // Calls the function that the script registered, as bash does for a tab at the end of a line.
    const PRESS_TAB: &str = r#"
        eval "$("$0" completions bash)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        function=$(complete -p tripod | sed 's/.*-F \([^ ]*\).*/\1/')
        $function tripod "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        echo "${COMPREPLY[@]}""#;
    for (line, offered) in [
        ("tripod co", "conformance completions"),
        ("tripod --v", "--version"),
        ("tripod run kernel.wgsl --pr", "--profile"),
        ("tripod emit --target p", "ptx"),
        ("tripod bench --device c", "cpu cpu:check cuda"),
        ("tripod conformance --device w", "wgpu"),
    ] {
        let mut bash = std::process::Command::new("bash");
        let ran = Ran::of(bash.args(["-c", PRESS_TAB, TRIPOD]), line).succeeds();
        assert_eq!(ran.stdout.trim_end(), offered, "{line}");
    }
}
