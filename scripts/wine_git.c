/* git.exe for Wine: hands its call to wine_git.py, which runs the machine's own git. */
#include <winsock2.h>
#include <windows.h>
#include <stdlib.h>
#include <wchar.h>

static SOCKET server;

/* A text is its length in bytes, and then UTF-16. */
static void send_text(const wchar_t *text) {
    int size = wcslen(text) * sizeof *text;
    send(server, (char *)&size, sizeof size, 0);
    send(server, (const char *)text, size, 0);
}

static void send_list(int count, wchar_t **texts) {
    send(server, (char *)&count, sizeof count, 0);
    for (int at = 0; at < count; at++) send_text(texts[at]);
}

static void receive(void *to, int size) {
    for (int done = 0, more; done < size; done += more)
        if ((more = recv(server, (char *)to + done, size - done, 0)) <= 0) ExitProcess(128);
}

static DWORD WINAPI send_input(void *unused) {
    static char data[65536];
    DWORD size;
    while (ReadFile(GetStdHandle(STD_INPUT_HANDLE), data, sizeof data, &size, NULL) && size)
        send(server, data, size, 0);
    return shutdown(server, SD_SEND);
}

int wmain(int count, wchar_t **arguments, wchar_t **variables) {
    static char data[65536];
    static wchar_t folder[32768];
    wchar_t *port = _wgetenv(L"WINE_GIT_PORT"), *key = _wgetenv(L"WINE_GIT_KEY");
    WSADATA started;
    if (!port || !key || WSAStartup(MAKEWORD(2, 2), &started)) return 128;
    struct sockaddr_in address = {AF_INET, htons(_wtoi(port))};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address)) return 128;
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, (char *)&(int){1}, sizeof(int));

    int known = 0;
    while (variables[known]) known++;
    GetCurrentDirectoryW(32768, folder);
    send_text(key);
    send_text(folder);
    send_list(count - 1, arguments + 1);
    send_list(known, variables);
    CreateThread(NULL, 0, send_input, NULL, 0, NULL);
    for (;;) {
        int head[2]; /* stream 1 or 2 and a size, or 0 and the exit code */
        DWORD written;
        receive(head, sizeof head);
        if (!head[0]) ExitProcess(head[1]);
        if (!head[1]) continue;
        receive(data, head[1]);
        WriteFile(GetStdHandle(head[0] == 1 ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE), data, head[1], &written, NULL);
    }
}
