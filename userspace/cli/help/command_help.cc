#include "userspace/cli/help/command_help.h"

#include <CLI/CLI.hpp>

namespace everflame {
namespace {

OptionHelp DescribeOption(const CLI::Option& option) {
  OptionHelp help{.default_value = option.get_default_str(),
                  .description = option.get_description()};
  for (const std::string& letter : option.get_snames()) help.flags.push_back("-" + letter);
  for (const std::string& word : option.get_lnames()) help.flags.push_back("--" + word);
  if (option.get_positional()) {
    help.placeholder = option.get_name(/*positional=*/true);
  } else if (option.get_expected_min() > 0) {
    const std::string type = option.get_type_name();  // A check adds its own words after a colon.
    help.placeholder = type.substr(0, type.find(":{"));
  }
  return help;
}

}  // namespace

std::vector<std::string> CommandHelp::Flags() const {
  std::vector<std::string> flags;
  for (const OptionHelp& option : options) {
    flags.insert(flags.end(), option.flags.begin(), option.flags.end());
  }
  return flags;
}

std::vector<CommandHelp> DescribeCommands(const CLI::App& app) {
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandHelp& help = commands.emplace_back(
        CommandHelp{command->get_name(), command->get_description(), command->get_footer()});
    for (const CLI::Option* option : command->get_options()) {
      help.options.push_back(DescribeOption(*option));
    }
  }
  return commands;
}

}  // namespace everflame
