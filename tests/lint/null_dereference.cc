// A planted fault. scripts/lint fails unless clang's analyzer finds it, in a source that a unity
// file includes and across a call.
namespace everflame {

int Doubled(const int* value) { return 2 * *value; }

int DoubledIfPositive(int value) { return Doubled(value > 0 ? &value : nullptr); }

}  // namespace everflame
