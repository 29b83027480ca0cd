#include "userspace/cli/help/manual_page.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace everflame {
namespace {

constexpr std::string_view kManualHead = ".TH EVERFLAME 1 \"\" \"everflame " EVERFLAME_VERSION
                                         "\""
                                         R"(
.ad l
.nh
.SH NAME
everflame \- continuous profiler for every JVM and native process
.SH SYNOPSIS
.B everflame
.I COMMAND
.RI [ OPTION ]...
.SH DESCRIPTION
Everflame tells where each thread's time went (CPU, run queue, locks, I/O, system calls, GC)
with complete, named stacks.
Targets need no flag or restart, and are never signalled, stopped or attached to.
Sampling needs Linux 6.1 or later, and root or a few capabilities:
.B everflame doctor
says what is missing.
.PP
Under sudo, a command after
.B \-\-
runs as the user who ran sudo, and outputs are written with that user's rights;
.B \-\-user root
keeps root's.
Only its owner can read an output.
.PP
Durations are written like 500ms, 30s or 1h30m, and sizes like 512MiB or 2GB.
)";

constexpr std::string_view kManualTail = R"(.SH EXIT STATUS
0 on success, 1 on failure, 2 on wrong usage, and 3 when
.B diff \-\-fail\-above
trips.
.B record \-\-
.I COMMAND
exits with the command's status.
.SH ENVIRONMENT
.TP
.BR SUDO_UID ", " SUDO_GID
The default of
.BR \-\-user ,
when run as root.
.SH FILES
.TP
.I /etc/everflame/agent.yaml
The options of everflame.service.
.TP
.I /var/lib/everflame
Its history.
.SH EXAMPLES
.EX
everflame record \-\- make \-j8
everflame record \-p 4242 \-d 30s \-\-type wall \-\-by thread \-o threads.html
everflame report profile.pb.gz
everflame diff before.pb.gz after.pb.gz \-o change.html
.EE
.SH SEE ALSO
The full manual is installed in share/doc/everflame.
)";

// The zero-width prefix keeps a leading dot from being a request.
std::string ToRoff(const std::string& text) {
  return "\\&" +
         absl::StrReplaceAll(
             text,
             {{"\\", "\\e"}, {"-", "\\-"}, {"~", "\\(ti"}, {"'", "\\(aq"}, {"\n", "\n.br\n\\&"}});
}

std::string ManualEntry(const OptionHelp& option) {
  return fmt::format(
      ".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}\n", ToRoff(fmt::to_string(fmt::join(option.flags, ", "))),
      option.flags.empty() ? "" : " ", ToRoff(option.placeholder),
      ToRoff(option.default_value.empty()
                 ? option.description
                 : fmt::format("{} (default: {})", option.description, option.default_value)));
}

}  // namespace

std::string ManualPage(const std::vector<CommandHelp>& commands) {
  std::string page(kManualHead);
  for (const CommandHelp& command : commands) {
    page += fmt::format(".SH EVERFLAME {}\n{}.\n", absl::AsciiStrToUpper(command.name),
                        ToRoff(command.description));
    if (!command.footer.empty()) page += ToRoff(command.footer) + "\n";
    for (const OptionHelp& option : command.options) page += ManualEntry(option);
  }
  return page.append(kManualTail);
}

}  // namespace everflame
