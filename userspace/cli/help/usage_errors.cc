#include "userspace/cli/help/usage_errors.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/config/names.h"

namespace everflame {
namespace {

bool LooksLikeFlag(std::string_view word) { return word.size() > 1 && word.starts_with('-'); }

std::string DescribeUnknownOption(std::string_view word, const CommandHelp& command,
                                  const std::vector<CommandHelp>& commands) {
  const std::string flag(TakeUntil(word, '='));
  const std::string unknown = fmt::format("{} has no option {}", command.name, flag);
  std::vector<std::string> names;
  for (const std::string& known : command.Flags()) {
    if (known.starts_with("--")) names.push_back(known.substr(2));
  }
  std::vector<std::string> owners;
  for (const CommandHelp& other : commands) {
    if (std::ranges::count(other.Flags(), flag) != 0) owners.push_back(other.name);
  }
  if (!owners.empty()) return fmt::format("{}; it is for {}", unknown, fmt::join(owners, ", "));
  const std::string name = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
  const std::optional<std::string> nearest =
      name.size() > 1 ? NearestName(name, names) : std::nullopt;
  return nearest ? fmt::format("{} (did you mean --{}?)", unknown, *nearest) : unknown;
}

// `word` is the first that is neither an option nor its value.
std::string DescribeMissingDashes(const WrongUsage& usage, const std::string& word) {
  if (ParseInteger<pid_t>(word))
    return fmt::format("to profile process {0}, use -p {0}, with commas between several", word);
  const auto start = std::find(usage.arguments.begin() + 1, usage.arguments.end(), word);
  return fmt::format("to profile a command, put -- before it: everflame {} -- {}",
                     fmt::join(usage.arguments.begin(), start, " "),
                     fmt::join(start, usage.arguments.end(), " "));
}

}  // namespace

std::string DescribeUnknownCommand(const std::string& word,
                                   const std::vector<CommandHelp>& commands) {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const CommandHelp& command : commands) names.push_back(command.name);
  const std::string all = fmt::to_string(fmt::join(names, ", "));
  names.emplace_back("--version");
  const std::optional<std::string> nearest = NearestName(word, names);
  if (nearest) return fmt::format("there is no command '{}' (did you mean '{}'?)", word, *nearest);
  if (LooksLikeFlag(word)) return fmt::format("{} must follow a command, one of {}", word, all);
  return fmt::format("there is no command '{}'; the commands are {}", word, all);
}

std::string DescribeWrongUsage(const WrongUsage& usage, const std::vector<CommandHelp>& commands) {
  const auto command = std::ranges::find(commands, usage.command, &CommandHelp::name);
  const std::vector<std::string>& surplus = usage.surplus;
  if (command == commands.end() || usage.arguments[0] != usage.command) {
    return surplus.empty() ? usage.parsers_message : DescribeUnknownCommand(surplus[0], commands);
  }
  // The parser takes -duration for -d with the value "uration".
  const std::vector<std::string> flags = command->Flags();
  for (const std::string& word : usage.arguments) {
    if (!surplus.empty() && word == surplus[0] && !LooksLikeFlag(word)) break;
    if (!LooksLikeFlag(word) || std::ranges::count(flags, "-" + word) == 0) continue;
    return DescribeUnknownOption(word, *command, commands);
  }
  if (surplus.empty()) return usage.parsers_message;
  const auto place = [&](const std::string& word) {
    return std::ranges::find(usage.arguments, word);
  };
  if (!usage.file.empty() && usage.file != "-" && place(usage.file) < place(surplus[0]) &&
      access(usage.file.c_str(), F_OK) != 0) {
    return DescribeMissingDashes(usage, usage.file);
  }
  if (LooksLikeFlag(surplus[0])) return DescribeUnknownOption(surplus[0], *command, commands);
  if (usage.command == "record") return DescribeMissingDashes(usage, surplus[0]);
  return fmt::format("these arguments were not expected: {}", fmt::join(surplus, " "));
}

}  // namespace everflame
