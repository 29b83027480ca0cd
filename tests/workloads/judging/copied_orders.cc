// copied_orders [copy] sums orders. With an argument, it copies each one by mistake.
#include <cstdint>
#include <string>
#include <vector>

namespace {

struct Order {
  std::string customer;
  std::string address;
};

volatile uint64_t sink;

__attribute__((noinline)) void SumOrders(const std::vector<Order>& orders, bool copies) {
  for (const Order& order : orders) {
    for (const char c : order.customer) sink = sink * 33 + c;
    if (copies) {
      const Order copy = order;  // NOLINT(performance-unnecessary-copy-initialization)
      sink = copy.customer[0] + copy.address[0];
    } else {
      sink = order.customer[0] + order.address[0];
    }
  }
}

__attribute__((noinline)) void HashOrders(const std::vector<Order>& orders) {
  for (const Order& order : orders) {
    for (const char c : order.address) sink = sink * 33 + c;
  }
}

}  // namespace

int main(int count, char** /*arguments*/) {
  const std::vector<Order> orders(1000, {std::string(30, 'c'), std::string(60, 'a')});
  for (int round = 0; round < 6000; ++round) {
    SumOrders(orders, count > 1);
    HashOrders(orders);
  }
}
