/* A gas monitor, by libmodbus. It is device 240, and prints the function of each request. */

#include <math.h>
#include <modbus/modbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void put_float(uint16_t *words, float value, int low_first) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    words[!low_first] = bits & 0xFFFF;
    words[low_first] = bits >> 16;
}

int main(int count, char **arguments) {
    modbus_t *server = modbus_new_tcp("127.0.0.1", atoi(arguments[1]));
    modbus_mapping_t *map = modbus_mapping_new(8, 8, 40, 8);
    uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH];
    int listener = modbus_tcp_listen(server, 4), length;

    put_float(map->tab_registers + 20, 3.0f, 1);
    put_float(map->tab_registers + 22, NAN, 1);
    put_float(map->tab_registers + 34, 12.3f, 1);
    put_float(map->tab_registers + 36, 62.7f, 0);
    map->tab_input_registers[0] = (uint16_t)-55;
    map->tab_input_registers[1] = 0x8000;
    map->tab_bits[3] = 1;
    setbuf(stdout, NULL);
    puts("{}");
    while (modbus_tcp_accept(server, &listener) >= 0) {
        while ((length = modbus_receive(server, request)) > 0) {
            fprintf(stderr, "%d\n", request[7]);
            if (request[6] == 240) modbus_reply(server, request, length, map);
            else modbus_reply_exception(server, request, MODBUS_EXCEPTION_GATEWAY_TARGET);
        }
        modbus_close(server);
    }
    return 1;
}
