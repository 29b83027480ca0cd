#include "userspace/cli/top/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include <atomic>
#include <csignal>
#include <tuple>

#include "userspace/base/files.h"

namespace everflame {
namespace {

// The alternate screen, no cursor, and no wrapping, in case the terminal measures text otherwise.
constexpr std::string_view kTakeScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kReturnScreen = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l";

// Global, because a signal handler needs them.
termios saved_modes;
std::atomic<int> taken_keyboard = -1;

void TakeTerminal(int keyboard) {
  if (taken_keyboard >= 0) return;
  tcgetattr(keyboard, &saved_modes);
  taken_keyboard = keyboard;
  termios modes = saved_modes;
  modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  tcsetattr(keyboard, TCSANOW, &modes);
  WriteAll(STDOUT_FILENO, kTakeScreen).IgnoreError();
}

void ReturnTerminal() {
  const int keyboard = taken_keyboard.exchange(-1);
  if (keyboard < 0) return;
  std::ignore = write(STDOUT_FILENO, kReturnScreen.data(), kReturnScreen.size());
  tcsetattr(keyboard, TCSANOW, &saved_modes);
}

void ReturnTerminalAndDie(int signal) {
  ReturnTerminal();
  raise(signal);
}

// Standard input may be the profile.
Descriptor OpenKeyboard() {
  return Descriptor(isatty(STDIN_FILENO) != 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : open("/dev/tty", O_RDONLY | O_CLOEXEC));
}

}  // namespace

bool Terminal::IsPresent() {
  const char* kind = getenv("TERM");
  const bool is_dumb = kind != nullptr && std::string_view(kind) == "dumb";
  return isatty(STDOUT_FILENO) != 0 && !is_dumb && OpenKeyboard();
}

Terminal::Terminal() : keyboard_(OpenKeyboard()) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : {SIGWINCH, SIGTSTP, SIGCONT}) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  signals_ = Descriptor(signalfd(-1, &set, SFD_CLOEXEC));

  struct sigaction action{};
  action.sa_handler = ReturnTerminalAndDie;
  action.sa_flags = SA_RESETHAND;
  for (const int signal :
       {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU}) {
    sigaction(signal, &action, nullptr);
  }
}

Terminal::~Terminal() { ReturnTerminal(); }

void Terminal::Draw(TopScreen& screen) {
  TakeTerminal(keyboard_.get());
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  if (size.ws_col == 0 || size.ws_row == 0) size = {.ws_row = 24, .ws_col = 80};
  std::string frame;
  int row = 0;
  for (const auto& [text, style] : screen.Draw(size.ws_col, size.ws_row)) {
    using Style = TopScreen::Line::Style;
    const int attribute = style == Style::kBold ? 1 : style == Style::kInverse ? 7 : 0;
    frame += fmt::format("\x1b[{}H\x1b[{}m{}\x1b[m", ++row, attribute, text);
  }
  if (frame != drawn_) WriteAll(STDOUT_FILENO, frame).IgnoreError();
  drawn_ = std::move(frame);
}

void Terminal::HandleSignal() {
  signalfd_siginfo info{};
  if (read(signals_.get(), &info, sizeof(info)) < 0) return;
  drawn_.clear();
  // After a SIGSTOP from outside, the shell has reset the modes, so they are taken anew.
  if (info.ssi_signo != SIGWINCH) ReturnTerminal();
  if (info.ssi_signo != SIGTSTP) return;
  // Unlike SIGSTOP, this does nothing where there is no shell to continue us.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

std::optional<std::vector<std::string>> Terminal::WaitForKeys(int timeout_ms) {
  constexpr int kRestOfKeyMs = 50;
  pollfd polled[] = {{.fd = keyboard_.get(), .events = POLLIN},
                     {.fd = signals_.get(), .events = POLLIN}};
  const int ready = poll(polled, 2, input_.empty() ? timeout_ms : kRestOfKeyMs);
  if (polled[1].revents != 0) {
    HandleSignal();
  } else if (polled[0].revents != 0) {
    char bytes[256];
    const ssize_t count = read(keyboard_.get(), bytes, sizeof(bytes));
    if (count <= 0) return std::nullopt;
    input_.append(bytes, count);
  }
  return TakeKeys(input_, /*is_complete=*/ready == 0);
}

}  // namespace everflame
