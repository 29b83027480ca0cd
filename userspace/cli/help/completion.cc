#include "userspace/cli/help/completion.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace everflame {
namespace {

constexpr std::string_view kBashScript = R"sh(_everflame() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} choices=
  if ((COMP_CWORD == 1)); then
    choices='{commands} --help --version'
  elif [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *' -- '* ]]; then
    COMPREPLY=()
    [[ $before == -- ]] && mapfile -t COMPREPLY < <(compgen -c -- "$word" | sort -u)
    return
  elif [[ $before == -p || $before == --pid ]]; then
    choices=$(cd /proc && echo [0-9]*)
  elif [[ $before == --user ]]; then
    choices=$(compgen -u)
  elif [[ ${{COMP_WORDS[1]}} == help ]]; then
    choices='{commands}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{cases}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F _everflame everflame
)sh";

constexpr std::string_view kZshScript = R"sh(#compdef everflame
local -a commands=(
{commands})
if ((CURRENT == 2)); then
  _describe command commands
  return
fi
shift words
((CURRENT--))
case $words[1] in
  help) _describe command commands ;;
{cases}esac
)sh";

// Inside single quotes, in a specification for _arguments or _describe.
std::string ZshText(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
}

std::string ZshValue(const std::string& flag, const std::string& placeholder) {
  if (placeholder.empty()) return "";
  const bool is_path = placeholder == "FILE" || placeholder == "PATH" || placeholder == "DIR";
  const char* other = placeholder.starts_with("PID") ? "_pids" : flag == "--user" ? "_users" : " ";
  return fmt::format(":{}:{}", ZshText(placeholder), is_path ? "_files" : other);
}

}  // namespace

std::string BashCompletion(const std::vector<CommandHelp>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    names.push_back(command.name);
    cases +=
        fmt::format("      {}) choices='{}' ;;\n", command.name, fmt::join(command.Flags(), " "));
  }
  return fmt::format(kBashScript, fmt::arg("commands", fmt::to_string(fmt::join(names, " "))),
                     fmt::arg("cases", cases));
}

std::string ZshCompletion(const std::vector<CommandHelp>& commands) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    names += fmt::format("  '{}:{}'\n", command.name, ZshText(command.description));
    if (command.name == "help") continue;
    cases += fmt::format("  {}) _arguments -S \\\n", command.name);
    for (const OptionHelp& option : command.options) {
      for (const std::string& flag : option.flags) {
        cases += fmt::format("    '*{}[{}]{}' \\\n", flag, ZshText(option.description),
                             ZshValue(flag, option.placeholder));
      }
    }
    cases += "    '*:file:_files' ;;\n";
  }
  return fmt::format(kZshScript, fmt::arg("commands", names), fmt::arg("cases", cases));
}

}  // namespace everflame
