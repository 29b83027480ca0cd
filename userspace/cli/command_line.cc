#include "userspace/cli/command_line.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "userspace/agent/agent.h"
#include "userspace/base/text.h"
#include "userspace/cli/convert.h"
#include "userspace/cli/diff.h"
#include "userspace/cli/doctor/doctor.h"
#include "userspace/cli/help/completion.h"
#include "userspace/cli/help/manual_page.h"
#include "userspace/cli/help/usage_errors.h"
#include "userspace/cli/query.h"
#include "userspace/cli/record.h"
#include "userspace/cli/report.h"
#include "userspace/cli/top/top.h"
#include "userspace/config/config.h"
#include "userspace/config/options.h"

namespace everflame {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr const char* kSamplingGroup = "Sampling";

// An option that can be repeated, and takes one word each time.
CLI::Option* AddList(CLI::App& app, const char* name, std::vector<std::string>& values,
                     const char* placeholder, const char* help) {
  return app.add_option(name, values, help)->type_name(placeholder)->allow_extra_args(false);
}

template <typename T>
CLI::Option* AddValue(CLI::App& app, const char* name, T& value, const char* placeholder,
                      const char* help) {
  return app.add_option(name, value, help)->type_name(placeholder)->capture_default_str();
}

void AddTarget(CLI::App& app, TargetFlags& flags) {
  app.option_defaults()->group("Target");
  AddList(app, "-p,--pid", flags.pids, "PID[,PID]", "These processes and their later children")
      ->delimiter(',');
  app.add_flag("--children", flags.children, "With -p, also the children that they have already");
  app.add_option_function<std::string>(
         "--cgroup", [&](const std::string& path) { flags.cgroup = path; },
         "Everything in this cgroup and below it")
      ->type_name("PATH");
  app.add_flag("-a,--all", flags.all, "Every process in this PID namespace");
}

void AddSampling(CLI::App& app, SamplingFlags& flags) {
  app.option_defaults()->group(kSamplingGroup);
  AddValue(app, "-F,--frequency", flags.frequency_hz, "HZ",
           "On-CPU samples a second, for each CPU");
  AddList(app, "-e,--events", flags.events, "LIST", "cpu, offcpu, alloc (default: cpu,offcpu)")
      ->delimiter(',');
  AddList(app, "--cpus", flags.cpus, "LIST",
          "The CPUs to sample, such as 0-3,8 (default: all but isolated ones)");
  app.add_flag("--no-jvm-probes", flags.no_jvm_probes, "Set no uprobes for the pauses of JVMs");
  AddValue(app, "--max-depth", flags.max_depth, "N", "Frames to keep of a user stack");
  AddValue(app, "--max-dwarf", flags.max_dwarf, "SIZE", "Memory for lines and inlined calls");
  AddList(app, "--label", flags.labels, "NAME=VALUE", "A label for every sample");
}

void AddLines(CLI::App& app, bool& lines) {
  app.add_flag("--lines", lines, "Tell the source lines of a function apart");
}

void AddView(CLI::App& app, ViewFlags& flags) {
  app.option_defaults()->group("View");
  AddValue(app, "--type", flags.type, "TYPE", "cpu, offcpu, wall or alloc (default: cpu)");
  AddValue(app, "--selector", flags.selector, "TEXT",
           R"(Samples to keep: {process="redis",thread=~"io.*"})");
  AddList(app, "--by", flags.by, "LABEL[,LABEL]", "Labels that become root frames")->delimiter(',');
  AddLines(app, flags.lines);
}

void AddCut(CLI::App& app, CutFlags& flags) {
  AddValue(app, "--from", flags.from, "T", "Begin this far into the recording, such as 3050ms");
  AddValue(app, "--to", flags.to, "T", "End this far into the recording");
}

void AddUser(CLI::App& app, std::optional<std::string>& user, const char* role) {
  app.add_option("--user", user, fmt::format("Who {} (default: the user who ran sudo)", role))
      ->type_name("NAME");
}

CLI::Option* AddOutputs(CLI::App& app, OutputFlags& flags, const char* role = "owns the outputs") {
  CLI::Option* paths = AddList(app, "-o,--output", flags.paths, "FILE",
                               ".pb.gz, .pprof, .html, .folded, .speedscope.json or .trace.json; - "
                               "is folded text on stdout");
  AddUser(app, flags.user, role);
  return paths;
}

void AddQueryOptions(CLI::App& app, QueryFlags& flags) {
  AddList(app, "--agent", flags.agents, "URL", "An agent's URL, or dns:NAME:PORT; can be repeated")
      ->delimiter(',')
      ->required();
  app.add_flag("--local", flags.local, "Leave out the peers of a single agent");
  AddValue(app, "--token-file", flags.token_file, "FILE", "The agents' token");
  AddValue(app, "--ca-file", flags.ca_file, "FILE", "The authority that signed their certificates");
  CLI::Option* from = AddValue(app, "--from", flags.from, "T",
                               "RFC 3339, Unix seconds or now-1h (default: 5m before --to)");
  CLI::Option* to = AddValue(app, "--to", flags.to, "T", "The end of the range (default: now)");
  AddOutputs(app, flags.outputs)->required();
  app.option_defaults()->group("Capture");
  CLI::Option* capture = app.add_option("--capture", flags.capture, "Record now, for this long")
                             ->type_name("DURATION")
                             ->excludes(from, to);
  AddValue(app, "-F,--frequency", flags.sampling.frequency_hz, "HZ",
           "On-CPU samples a second, for each CPU")
      ->needs(capture);
  AddList(app, "-e,--events", flags.sampling.events, "LIST",
          "cpu, offcpu, alloc (default: cpu,offcpu)")
      ->delimiter(',')
      ->needs(capture);
  AddValue(app, "--max-depth", flags.sampling.max_depth, "N", "Frames to keep of a user stack")
      ->needs(capture);
  AddView(app, flags.view);
}

void AddDiffOptions(CLI::App& app, DiffFlags& flags) {
  app.add_option("BEFORE", flags.before, "pprof or folded text; - is stdin")->required();
  app.add_option("AFTER", flags.after, "The same")->required();
  AddCut(app, flags.cut);
  AddOutputs(app, flags.outputs)
      ->description(".html, .pb.gz, .pprof or .folded; - is folded text on stdout");
  app.add_flag("--json", flags.json, "Print JSON");
  app.add_flag("--per-second", flags.per_second, "Divide each side by its length");
  app.add_option("--fail-above", flags.fail_above,
                 "Exit with 3 if anything grows beyond noise and by this much of BEFORE's total")
      ->type_name("PERCENT");
  app.add_option("--drift", flags.drift,
                 "How much the machine's speed differs between runs (default: by their length)")
      ->type_name("PERCENT");
  AddView(app, flags.view);
}

void AddTopOptions(CLI::App& app, TopFlags& flags) {
  app.footer("To watch a command, put it last: everflame top -- make -j8");
  app.add_option("FILE", flags.file, "pprof or folded text, instead of a target; - is stdin");
  AddCut(app, flags.cut);
  app.add_flag("--once", flags.once, "Print one plain table");
  AddValue(app, "-d,--duration", flags.duration, "DURATION", "Stop after this long (--once: 3s)");
  AddValue(app, "--interval", flags.interval, "DURATION", "The time between updates");
  AddValue(app, "--show", flags.show, "TABLE", "What to list")
      ->check(CLI::IsMember({"functions", "threads", "syscalls"}));
  AddValue(app, "--sort", flags.sort, "COLUMN", "The order of functions")
      ->check(CLI::IsMember({"self", "total"}));
  AddValue(app, "--filter", flags.filter, "TEXT", "List only names that hold this");
  AddValue(app, "--callers", flags.callers, "FUNCTION", "List this function's callers");
  AddValue(app, "--rows", flags.rows, "N", "The rows of a plain table; 0 is all");
  AddUser(app, flags.user, "runs the command");
  AddTarget(app, flags.target);
  AddSampling(app, flags.sampling);
  AddView(app, flags.view);
  app.remove_option(app.get_option("--by"));  // It has a table of threads instead.
  for (CLI::Option* option : app.get_options()) {
    const std::string name = option->get_name();
    if (option->get_group() != kSamplingGroup && name != "--interval" && name != "--user") continue;
    option->each([&flags, name](const std::string&) { flags.given_live_options.insert(name); });
  }
}

void AddAgentOption(CLI::App& app, const AgentOption& option, AgentInput& input) {
  const std::string name(option.name);
  const std::string flags =
      option.letter != 0 ? fmt::format("-{},--{}", option.letter, name) : "--" + name;
  const std::string help(option.help);
  CLI::Option* added =
      option.shape == AgentOption::Shape::kSwitch
          ? app.add_flag(flags)->description(help)
          : app.add_option(flags)->description(help)->type_name(std::string(option.placeholder));
  if (option.is_list()) added->take_all();
  added->group(std::string(option.group))->each([&input, name](const std::string& text) {
    input.flags[name].push_back(text);
  });
}

absl::StatusOr<int> ConfigureAndRunAgent(AgentInput input, bool check_only) {
  input.environment = OwnEnvironment();
  ASSIGN_OR_RETURN(const AgentConfig config, ResolveAgentConfig(input));
  spdlog::set_level(spdlog::level::from_str(config.flags.log_level));
  for (const std::string& warning : config.warnings) spdlog::warn("{}", warning);
  if (!check_only) return RunAgent(config.flags);
  RETURN_IF_ERROR(CheckAgent(config.flags));
  for (const auto& [name, origin] : config.origins) {
    fmt::print("{:<20}from {}\n", name, ToPrintable(origin));
  }
  fmt::print("The configuration is valid.\n");
  return 0;
}

struct Commands {
  RecordFlags record;
  ConvertFlags convert;
  ReportFlags report;
  DiffFlags diff;
  TopFlags top;
  AgentInput agent;
  bool check_config = false;
  QueryFlags query;
  DoctorFlags doctor;
  std::string shell;
  std::string help_topic;
  std::string log_level = "info";
  std::function<absl::StatusOr<int>()> chosen;

  CLI::App& Add(CLI::App& app, const char* name, const char* help, decltype(chosen) run) {
    CLI::App& command = *app.add_subcommand(name, help);
    command.callback([this, action = std::move(run)] { chosen = action; });
    AddValue(command, "--log-level", log_level, "LEVEL", "How much to say on stderr")
        ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
    return command;
  }
};

void DefineCommands(CLI::App& app, Commands& all) {
  CLI::App& record = all.Add(app, "record", "Profile a command, processes, a cgroup or everything",
                             [&] { return RunRecord(all.record); });
  record.footer("To profile a command, put it last: everflame record -- make -j8");
  AddValue(record, "-d,--duration", all.record.duration, "DURATION",
           "Stop after this long, such as 30s");
  AddOutputs(record, all.record.outputs, "runs the command and owns the outputs");
  AddTarget(record, all.record.target);
  AddSampling(record, all.record.sampling);
  AddView(record, all.record.view);

  CLI::App& convert = all.Add(app, "convert", "Merge and filter profiles, and change their format",
                              [&] { return RunConvert(all.convert); });
  convert.add_option("FILE", all.convert.inputs, "pprof or folded text; - is stdin")->required();
  AddCut(convert, all.convert.cut);
  AddOutputs(convert, all.convert.outputs)->required();
  AddView(convert, all.convert.view);

  CLI::App& report = all.Add(app, "report", "Say where the time went, and what looks wrong",
                             [&] { return RunReport(all.report); });
  report.add_option("FILE", all.report.input, "pprof or folded text; - is stdin")->required();
  AddCut(report, all.report.cut);
  AddValue(report, "--selector", all.report.selector, "TEXT", "Samples to keep");
  AddLines(report, all.report.lines);
  report.add_flag("--json", all.report.json, "Print JSON, which leaves less out");

  AddDiffOptions(all.Add(app, "diff", "Say what changed between two profiles, beyond noise",
                         [&] { return RunDiff(all.diff); }),
                 all.diff);
  AddTopOptions(all.Add(app, "top", "Watch functions, threads and syscalls, live or from a file",
                        [&] { return RunTop(all.top); }),
                all.top);

  CLI::App& agent = all.Add(app, "agent", "Profile without pause, and serve metrics and profiles",
                            [&] { return ConfigureAndRunAgent(all.agent, all.check_config); });
  agent.footer(
      "Each option is also a key in the --config file, and a variable such as EVERFLAME_DATA_DIR.");
  agent.remove_option(agent.get_option("--log-level"));  // The agent's table has its own.
  agent.add_option("--config", all.agent.config_file, "Read options from this YAML file")
      ->type_name("FILE");
  agent.add_flag("--check-config", all.check_config,
                 "Check the options, say where each is from, and exit");
  for (const AgentOption& option : AgentOptions()) AddAgentOption(agent, option, all.agent);

  AddQueryOptions(all.Add(app, "query", "Merge the history of running agents, or capture on them",
                          [&] { return RunQuery(all.query); }),
                  all.query);

  CLI::App& doctor =
      all.Add(app, "doctor", "Say what works on this machine, and how to fix the rest",
              [&] { return RunDoctor(all.doctor); });
  AddValue(doctor, "-p,--pid", all.doctor.pid, "PID", "Also say what can be seen in this process");
  doctor.add_flag("--json", all.doctor.json, "Print JSON");
}

absl::StatusOr<int> PrintHelp(CLI::App& app, const std::string& command) {
  const std::vector<CommandHelp> commands = DescribeCommands(app);
  if (!command.empty() && std::ranges::count(commands, command, &CommandHelp::name) == 0) {
    return InvalidInput("{}", DescribeUnknownCommand(command, commands));
  }
  app.clear();  // Or it would describe `help` itself.
  fmt::print("{}",
             command.empty() ? app.help() : app.get_subcommand(command)->help(app.get_name()));
  return 0;
}

void DefineSelfDescriptions(CLI::App& app, Commands& all) {
  const auto print = [&app](auto describe) {
    fmt::print("{}", describe(DescribeCommands(app)));
    return 0;
  };
  all.Add(app, "completion", "Print the script that completes commands in a shell",
          [&all, print] { return print(all.shell == "zsh" ? ZshCompletion : BashCompletion); })
      .add_option("SHELL", all.shell, "bash or zsh")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh"}));
  all.Add(app, "manual", "Print the manual page, for man -l -",
          [print] { return print(ManualPage); });
  all.Add(app, "help", "List the commands, or the options of one",
          [&app, &all] { return PrintHelp(app, all.help_topic); })
      .add_option("COMMAND", all.help_topic, "Such as record");
}

void StartLogging(const std::string& level, bool is_service) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("everflame"));
  spdlog::set_level(spdlog::level::from_str(level));
  spdlog::set_pattern(is_service ? "%Y-%m-%dT%H:%M:%S.%e%z %l %v" : "everflame: %v");
}

int Complain(std::string_view message, int exit_status) {
  fmt::print(stderr, "everflame: {}\n", ToPrintable(message));
  return exit_status;
}

int ParseAndRun(std::vector<std::string> arguments) {
  Commands commands;
  CLI::App app("A continuous profiler for every JVM and native process.", "everflame");
  app.set_version_flag("--version", "everflame " EVERFLAME_VERSION);
  app.require_subcommand(0, 1);
  DefineCommands(app, commands);
  DefineSelfDescriptions(app, commands);

  // The parser must not see a command's own options.
  if (const auto dashes = std::ranges::find(arguments, "--");
      dashes != arguments.end() && (arguments[0] == "record" || arguments[0] == "top")) {
    (arguments[0] == "top" ? commands.top.command : commands.record.command)
        .assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const auto used = app.get_subcommands();
    const WrongUsage usage{arguments, used.empty() ? "" : used[0]->get_name(),
                           app.remaining(/*recurse=*/true), commands.top.file, error.what()};
    return Complain(fmt::format("{}; see 'everflame {}--help'",
                                DescribeWrongUsage(usage, DescribeCommands(app)),
                                used.empty() ? "" : used[0]->get_name() + " "),
                    kExitUsage);
  }
  if (!commands.chosen) {
    std::fputs(app.help().c_str(), stderr);
    return kExitUsage;
  }

  StartLogging(commands.log_level, app.got_subcommand("agent"));
  const absl::StatusOr<int> result = commands.chosen();
  if (result.ok()) return *result;
  return Complain(Message(result.status()),
                  absl::IsInvalidArgument(result.status()) ? kExitUsage : kExitFailure);
}

}  // namespace

int RunCommandLine(std::vector<std::string> arguments) {
  try {
    return ParseAndRun(std::move(arguments));
  } catch (const std::bad_alloc&) {
    return Complain("too little memory; raise `ulimit -v`, or use a larger machine", kExitFailure);
  } catch (const std::system_error& error) {
    return Complain(
        fmt::format("{}; the limits on memory or threads may be too low: see `ulimit -a`",
                    error.what()),
        kExitFailure);
  }
}

}  // namespace everflame
