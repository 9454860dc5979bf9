// SPDX-License-Identifier: MIT
// A table is made on first use, with no lock.
#include <atomic>
#include <iostream>
#include <thread>
#include <vector>

static std::atomic<std::vector<long> *> instance;
static std::atomic<long> makers;

static void use(int user)
{
	if (instance)
		return;
	//+ std::cerr << "user " << user << " finds no table\n";
	auto *table = new std::vector<long>;
	for (long i = 0; i < 100000; i++)
		table->push_back(i * i % 7919);
	makers = makers * 10 + user;
	instance = table;
}

int main()
{
	std::thread first(use, 1), second(use, 2), third(use, 3);

	first.join(), second.join(), third.join();
	std::cout << makers << "\n";
	return makers > 9;
}
