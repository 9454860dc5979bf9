// SPDX-License-Identifier: MIT

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** Threads move money at random, and make enough garbage for the collector to run. */
public class Bank {
    private static final long[] accounts = new long[16];
    private static long order;

    private static synchronized void transfer(int teller, int from, int to, int amount) {
        accounts[from] -= amount;
        accounts[to] += amount;
        order = order * 31 + teller;
    }

    private static void work(int teller) {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        for (int i = 0; i < 20_000; i++) {
            byte[] slip = new byte[random.nextInt(2000)];
            transfer(teller, random.nextInt(16), random.nextInt(16), slip.length);
            if (i % 500 == 0)
                Thread.yield();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        List<Thread> tellers = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            int teller = i;
            tellers.add(new Thread(() -> work(teller)));
        }
        tellers.forEach(Thread::start);
        for (Thread teller : tellers)
            teller.join();
        System.out.println("~ " + order + " " + accounts[0] + " " + System.nanoTime());
        System.out.println("total " + java.util.Arrays.stream(accounts).sum());
    }
}
