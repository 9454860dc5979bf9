// SPDX-License-Identifier: MIT
// The check and the withdrawal each hold the lock, but not together.
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

static std::mutex lock;
static long balance = 9;
static std::string ledger;

static bool can_pay()
{
	std::lock_guard<std::mutex> guard(lock);
	return balance > 0;
}

static void spend(char name)
{
	while (can_pay()) {
		//+ std::cerr << name << " may pay\n";
		for (volatile long step = 0; step < 300000; step = step + 1)
			;
		std::lock_guard<std::mutex> guard(lock);
		balance--;
		ledger += name;
	}
}

int main()
{
	std::thread first(spend, 'a'), second(spend, 'b');

	first.join(), second.join();
	std::cout << ledger << "\n";
	return balance < 0;
}
